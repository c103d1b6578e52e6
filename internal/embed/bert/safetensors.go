package bert

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/x448/float16"
)

var numberSizes = map[string]int{"F32": 4, "F16": 2, "BF16": 2}

// A checkpoint is an open safetensors file.
type checkpoint struct {
	file        *os.File
	start, size int64 // of the data, which follows the header
	entries     map[string]entry
}

type entry struct {
	Type    string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

// A tensor is a matrix, or a single row, that is still on disk.
type tensor struct {
	file          *os.File
	start         int64
	numberType    string
	rows, columns int
}

func readCheckpoint(file *os.File) (*checkpoint, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	const lengthSize = 8
	var length int64
	if binary.Read(file, binary.LittleEndian, &length) != nil || length < 0 || length > info.Size()-lengthSize {
		return nil, errors.New("it is not a safetensors file, or it is cut short")
	}
	var entries map[string]entry
	if err := json.NewDecoder(io.LimitReader(file, length)).Decode(&entries); err != nil {
		return nil, fmt.Errorf("its list of tensors is damaged: %w", err)
	}
	c := &checkpoint{file: file, start: lengthSize + length, size: info.Size() - lengthSize - length, entries: map[string]entry{}}
	// A model with a head puts its family's name before its layers', and an old one has other names for a norm's tensors.
	oldNames := strings.NewReplacer(".gamma", ".weight", ".beta", ".bias")
	for name, e := range entries {
		if family, rest, _ := strings.Cut(name, "."); strings.HasSuffix(family, "bert") || family == "roberta" {
			name = rest
		}
		c.entries[oldNames.Replace(name)] = e
	}
	return c, nil
}

// tensor finds a tensor whose rows have that many columns.
func (c *checkpoint) tensor(name string, columns int) (tensor, error) {
	e, found := c.entries[name]
	if !found {
		return tensor{}, fmt.Errorf("it has no tensor %s", name)
	}
	size := numberSizes[e.Type]
	if size == 0 {
		return tensor{}, fmt.Errorf("%s holds numbers of type %.20q, and not F32, F16 or BF16", name, e.Type)
	}
	from, to := e.Offsets[0], e.Offsets[1]
	if from < 0 || to <= from || to > c.size {
		return tensor{}, fmt.Errorf("it is cut short, and lacks part of %s", name)
	}
	rows := int(to-from) / size / columns
	if rows == 0 || !slices.Equal(e.Shape, []int{rows, columns}) && (rows > 1 || !slices.Equal(e.Shape, []int{columns})) {
		return tensor{}, fmt.Errorf("%s has the shape %v, which does not fit config.json", name, e.Shape)
	}
	return tensor{c.file, c.start + from, e.Type, rows, columns}, nil
}

func (t tensor) all() ([]float32, error) {
	numbers := make([]float32, t.rows*t.columns)
	return numbers, t.read(numbers, make([]byte, 4*len(numbers)), 0)
}

// read fills numbers from the start of a row. The buffer must have four bytes for each.
func (t tensor) read(numbers []float32, buffer []byte, row int) error {
	size := numberSizes[t.numberType]
	if _, err := t.file.ReadAt(buffer[:size*len(numbers)], t.start+int64(row*t.columns*size)); err != nil {
		return fmt.Errorf("read %s: %w", t.file.Name(), err)
	}
	switch t.numberType {
	case "F32":
		for i := range numbers {
			numbers[i] = math.Float32frombits(binary.LittleEndian.Uint32(buffer[4*i:]))
		}
	case "F16":
		for i := range numbers {
			numbers[i] = float16.Frombits(binary.LittleEndian.Uint16(buffer[2*i:])).Float32()
		}
	case "BF16":
		for i := range numbers {
			numbers[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(buffer[2*i:])) << 16)
		}
	}
	return nil
}
