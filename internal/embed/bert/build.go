package bert

import (
	"fmt"
	"math"
)

// A builder writes a model's layers as a graph. It keeps its first error, and adds nothing of use after that.
type builder struct {
	graph

	config
	family
	weights *checkpoint
	int8    bool
	err     error
}

// A flow is a value in the graph, with that many numbers for each token.
type flow struct {
	name  string
	width int
}

func (b *builder) build(scores bool) ([]byte, error) {
	scale, shift := b.norm("embeddings.LayerNorm")
	x := flow{b.node("LayerNormalization", []string{Input, scale, shift}, floatAttribute("epsilon", b.Epsilon)), b.Width}
	for i := 0; i < b.Layers && b.err == nil; i++ {
		x = b.encoderLayer(x, fmt.Sprintf(b.layer, i), scores && i == b.Layers-1)
	}
	if scores {
		b.int8 = false // the head sees one token, so there is no time to gain
		x = b.linear(x, b.pooler)
		x.name = b.node(b.poolerActivation, []string{x.name})
		if x = b.linear(x, b.classifier); b.err == nil && x.width != 1 {
			b.err = fmt.Errorf("it gives %d scores for a pair of texts, and not one", x.width)
		}
	}
	return b.finish(b.Width, x.name), b.err
}

// encoderLayer works out only the first token's state if firstOnly is set, which is all that a classifier reads.
func (b *builder) encoderLayer(x flow, layer string, firstOnly bool) flow {
	parts := []string{b.newName(), b.newName(), b.newName()}
	b.nodeInto(parts, "Split", []string{b.linear(x, layer+b.query, layer+b.key, layer+b.value).name}, intAttribute("axis", 2))
	if firstOnly {
		parts[0] = b.node("Gather", []string{parts[0], b.zero()}, intAttribute("axis", 1))
		x.name = b.node("Gather", []string{x.name, b.zero()}, intAttribute("axis", 1))
	}
	attention := flow{b.node("com.microsoft.MultiHeadAttention", parts, intAttribute("num_heads", b.Heads)), b.Width}
	x = b.addAndNorm(b.linear(attention, layer+b.attended), x, layer+b.attendedNorm)

	wide := b.linear(x, layer+b.widen)
	wide.name = b.node("com.microsoft.Gelu", []string{wide.name})
	return b.addAndNorm(b.linear(wide, layer+b.narrow), x, layer+b.outputNorm)
}

func (b *builder) addAndNorm(x, residual flow, name string) flow {
	scale, shift := b.norm(name)
	x.name = b.node("com.microsoft.SkipLayerNormalization", []string{x.name, residual.name, scale, shift}, floatAttribute("epsilon", b.Epsilon))
	return x
}

func (b *builder) norm(name string) (scale, shift string) {
	return b.floats(b.read(name+".weight", b.Width), b.Width), b.floats(b.read(name+".bias", b.Width), b.Width)
}

// linear applies the named dense layers to x in one product, and puts their outputs side by side.
func (b *builder) linear(x flow, names ...string) flow {
	var weights, biases []float32
	for _, name := range names {
		rows := b.read(name+".weight", x.width)
		if b.err != nil {
			return x
		}
		weights, biases = append(weights, rows...), append(biases, b.read(name+".bias", len(rows)/x.width)...)
	}
	outputs := len(weights) / x.width
	bias := b.floats(biases, outputs)
	if !b.int8 {
		product := b.node("MatMul", []string{x.name, b.floats(transpose(weights, x.width), x.width, outputs)})
		return flow{b.node("Add", []string{product, bias}), outputs}
	}
	steps, scales := quantize(weights, x.width)
	inputs := []string{x.name, b.constant(typeInt8, transpose(steps, x.width), x.width, outputs), b.floats(scales, outputs),
		b.constant(typeInt8, make([]byte, outputs), outputs), bias}
	return flow{b.node("com.microsoft.DynamicQuantizeMatMul", inputs), outputs}
}

func (b *builder) read(name string, columns int) (numbers []float32) {
	if b.err != nil {
		return nil
	}
	var t tensor
	if t, b.err = b.weights.tensor(name, columns); b.err == nil {
		numbers, b.err = t.all()
	}
	return numbers
}

// quantize rounds each row to signed bytes, on a scale of its own.
func quantize(weights []float32, columns int) (steps []byte, scales []float32) {
	steps = make([]byte, 0, len(weights))
	for ; len(weights) > 0; weights = weights[columns:] {
		var largest float32 = 1e-20
		for _, w := range weights[:columns] {
			if size := math.Float32frombits(math.Float32bits(w) &^ (1 << 31)); size > largest {
				largest = size
			}
		}
		scale := largest / math.MaxInt8
		for _, w := range weights[:columns] {
			steps = append(steps, byte(int8(math.RoundToEven(float64(w/scale))))) //nolint:gosec // the same bits
		}
		scales = append(scales, scale)
	}
	return steps, scales
}

func transpose[T any](matrix []T, columns int) []T {
	rows := len(matrix) / columns
	turned := make([]T, len(matrix))
	// A few rows at a time, so that reads and writes both stay in the processor's cache.
	const band = 16
	for first := 0; first < rows; first += band {
		for column := range columns {
			for row := first; row < min(first+band, rows); row++ {
				turned[column*rows+row] = matrix[row*columns+column]
			}
		}
	}
	return turned
}
