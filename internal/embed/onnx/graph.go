package onnx

import (
	"errors"
	"fmt"

	ort "github.com/yalue/onnxruntime_go"

	"hexis/internal/embed/bert"
)

// graph is a model that package bert has built. Like a [Session], it computes on the calling thread.
type graph struct{ session *ort.DynamicAdvancedSession }

// LoadGraph is a [bert.Loader].
func LoadGraph(model []byte) (_ bert.Graph, err error) {
	if err := loadLibrary(); err != nil {
		return nil, err
	}
	options, err := newOptions()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, options.Destroy()) }()
	// An x86 without VNNI adds products of bytes in 16 bits, which overflow. This has it use a slower, exact instruction.
	if err := options.AddSessionConfigEntry("session.x64quantprecision", "1"); err != nil {
		return nil, err
	}
	session, err := ort.NewDynamicAdvancedSessionWithONNXData(model, []string{bert.Input}, []string{bert.Output}, options)
	if err != nil {
		return nil, err
	}
	return graph{session}, nil
}

func (g graph) Run(embeddings []float32, tokens int) (_ []float32, err error) {
	input, err := ort.NewTensor(ort.NewShape(1, int64(tokens), int64(len(embeddings)/tokens)), embeddings)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, input.Destroy()) }()
	return run(g.session, []ort.Value{input})
}

func (graph) Trim() { trimHeap() }

func (g graph) Close() error { return g.session.Destroy() }

// run returns a session's one output.
func run(session *ort.DynamicAdvancedSession, inputs []ort.Value) ([]float32, error) {
	outputs := make([]ort.Value, 1)
	if err := session.Run(inputs, outputs); err != nil {
		return nil, fmt.Errorf("run the model: %w", err)
	}
	tensor, ok := outputs[0].(*ort.Tensor[float32])
	if !ok {
		return nil, errors.Join(errors.New("the model's output is not float32"), outputs[0].Destroy())
	}
	// The binding has copied the output into Go's memory, so it outlives the tensor.
	data := tensor.GetData()
	return data, tensor.Destroy()
}
