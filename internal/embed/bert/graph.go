package bert

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// The names of a graph's one input and one output.
const (
	Input  = "embeddings"
	Output = "result"
)

// fusedDomain begins the names of ONNX Runtime's own operators.
const fusedDomain = "com.microsoft"

// ONNX's codes for the types of tensors.
const typeFloat, typeInt8, typeInt64 = 1, 3, 7

// A message is an encoded protobuf message. The numbers of the fields in this file are those of onnx.proto.
type message []byte

func (m message) bytes(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

func (m message) text(field protowire.Number, value string) message {
	return m.bytes(field, []byte(value))
}

func (m message) integer(field protowire.Number, value int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value)) //nolint:gosec // as protobuf encodes an int64
}

func intAttribute(name string, value int) message {
	return message{}.text(1, name).integer(3, value).integer(20, 2)
}

func floatAttribute(name string, value float32) message {
	m := protowire.AppendFixed32(protowire.AppendTag(message{}.text(1, name), 2, protowire.Fixed32Type), math.Float32bits(value))
	return message(m).integer(20, 1)
}

// A graph is an ONNX graph being written. Its methods return the names of the values that they add.
type graph struct {
	encoded message
	values  int
}

func (g *graph) newName() string {
	g.values++
	return fmt.Sprint("v", g.values)
}

func (g *graph) constant(numberType int, data []byte, shape ...int) string {
	name := g.newName()
	m := message{}.text(8, name).integer(2, numberType)
	for _, size := range shape {
		m = m.integer(1, size)
	}
	g.encoded = g.encoded.bytes(5, m.bytes(9, data))
	return name
}

func (g *graph) floats(numbers []float32, shape ...int) string {
	data := make([]byte, 0, 4*len(numbers))
	for _, x := range numbers {
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(x))
	}
	return g.constant(typeFloat, data, shape...)
}

// zero is a list of one index.
func (g *graph) zero() string { return g.constant(typeInt64, make([]byte, 8), 1) }

// node adds an operator with one output. Its name may begin with its domain.
func (g *graph) node(operator string, inputs []string, attributes ...message) string {
	output := g.newName()
	g.nodeInto([]string{output}, operator, inputs, attributes...)
	return output
}

func (g *graph) nodeInto(outputs []string, operator string, inputs []string, attributes ...message) {
	var m message
	if name, isFused := strings.CutPrefix(operator, fusedDomain+"."); isFused {
		m, operator = m.text(7, fusedDomain), name
	}
	m = m.text(4, operator)
	for _, input := range inputs {
		m = m.text(1, input)
	}
	for _, output := range outputs {
		m = m.text(2, output)
	}
	for _, attribute := range attributes {
		m = m.bytes(5, attribute)
	}
	g.encoded = g.encoded.bytes(1, m)
}

// finish returns the model that takes one text's embeddings, of that width, to the value result.
func (g *graph) finish(width int, result string) []byte {
	g.nodeInto([]string{Output}, "Identity", []string{result})
	value := func(name string, tensorType message) message {
		return message{}.text(1, name).bytes(2, message{}.bytes(1, tensorType.integer(1, typeFloat)))
	}
	shape := message{}.bytes(1, message{}.integer(1, 1)).bytes(1, message{}.text(2, "tokens")).bytes(1, message{}.integer(1, width))
	body := g.encoded.text(2, "bert").bytes(11, value(Input, message{}.bytes(2, shape))).bytes(12, value(Output, nil))
	const format, standardOperators = 8, 17
	return message{}.integer(1, format).
		bytes(8, message{}.integer(2, standardOperators)).
		bytes(8, message{}.text(1, fusedDomain).integer(2, 1)).
		bytes(7, body)
}
