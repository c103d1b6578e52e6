// Package onnx runs a transformer with ONNX Runtime. It is the project's only
// cgo, and only cmd/hexisd imports it.
package onnx

import (
	"errors"
	"fmt"
	"slices"

	ort "github.com/yalue/onnxruntime_go"
)

// Session is a loaded model. Each Run computes on the calling thread alone, so
// concurrent runs never wait for each other and an idle session has no threads.
type Session struct {
	session *ort.DynamicAdvancedSession
	inputs  []string
}

// Open loads the model in an .onnx file.
func Open(path string) (_ *Session, err error) {
	if err := loadLibrary(); err != nil {
		return nil, err
	}
	inputs, output, err := signature(path)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	options, err := newOptions()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, options.Destroy()) }()
	session, err := ort.NewDynamicAdvancedSession(path, inputs, []string{output}, options)
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", path, err)
	}
	return &Session{session: session, inputs: inputs}, nil
}

func newOptions() (*ort.SessionOptions, error) {
	options, err := ort.NewSessionOptions()
	if err != nil {
		return nil, err
	}
	// The arena would keep the memory of the largest load for ever.
	if err := errors.Join(options.SetIntraOpNumThreads(1), options.SetCpuMemArena(false), options.SetMemPattern(false)); err != nil {
		return nil, errors.Join(err, options.Destroy())
	}
	return options, nil
}

// signature finds the model's inputs, and its output of one vector per token.
func signature(path string) (inputs []string, output string, err error) {
	inputInfo, outputInfo, err := ort.GetInputOutputInfo(path)
	if err != nil {
		return nil, "", err
	}
	for _, input := range inputInfo {
		if !slices.Contains([]string{"input_ids", "attention_mask", "token_type_ids"}, input.Name) {
			return nil, "", fmt.Errorf("the model wants an input %q, which a BERT-family encoder does not", input.Name)
		}
		inputs = append(inputs, input.Name)
	}
	for _, candidate := range outputInfo {
		if len(candidate.Dimensions) == 3 && candidate.Name != "logits" {
			return inputs, candidate.Name, nil
		}
	}
	return nil, "", errors.New("the model does not output a vector per token: export it for feature extraction")
}

// Run returns the hidden states of each row of token ids: a vector per token,
// end to end. Rows may differ in length.
func (s *Session) Run(rows [][]int32) (_ [][]float32, err error) {
	width := 0
	for _, row := range rows {
		width = max(width, len(row))
	}
	inputs := make([]ort.Value, len(s.inputs))
	defer func() {
		for _, value := range inputs {
			if value != nil {
				err = errors.Join(err, value.Destroy())
			}
		}
	}()
	for i, name := range s.inputs {
		tensor, err := ort.NewTensor(ort.NewShape(int64(len(rows)), int64(width)), paddedInput(name, rows, width))
		if err != nil {
			return nil, err
		}
		inputs[i] = tensor
	}
	data, err := run(s.session, inputs)
	if err != nil {
		return nil, err
	}
	dimension := len(data) / (len(rows) * width)
	states := make([][]float32, len(rows))
	for i, row := range rows {
		states[i] = data[i*width*dimension:][:len(row)*dimension]
	}
	return states, nil
}

func paddedInput(name string, rows [][]int32, width int) []int64 {
	data := make([]int64, len(rows)*width)
	for i, row := range rows {
		for j, id := range row {
			switch name {
			case "input_ids":
				data[i*width+j] = int64(id)
			case "attention_mask":
				data[i*width+j] = 1
			}
		}
	}
	return data
}

// Close frees the model. No Run may be in progress.
func (s *Session) Close() error { return s.session.Destroy() }
