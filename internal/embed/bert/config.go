package bert

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
)

// config is a model's config.json, under BERT's names or DistilBERT's.
type config struct {
	Type       string  `json:"model_type"`
	Width      int     `json:"hidden_size"`
	Layers     int     `json:"num_hidden_layers"`
	Heads      int     `json:"num_attention_heads"`
	Activation string  `json:"hidden_act"`
	Epsilon    float32 `json:"layer_norm_eps"`
	Positions  string  `json:"position_embedding_type"`
	Padding    int     `json:"pad_token_id"`

	DistilWidth      int    `json:"dim"`
	DistilLayers     int    `json:"n_layers"`
	DistilHeads      int    `json:"n_heads"`
	DistilActivation string `json:"activation"`
}

// A family says what a kind of model calls its tensors.
type family struct {
	layer                                        string // the start of the names that follow, with the layer's number
	query, key, value, attended, attendedNorm    string
	widen, narrow, outputNorm                    string
	pooler, poolerActivation, classifier         string
	hasSegments, positionsFollowThePaddingsIndex bool
}

var bertFamily = family{
	layer: "encoder.layer.%d.", query: "attention.self.query", key: "attention.self.key", value: "attention.self.value",
	attended: "attention.output.dense", attendedNorm: "attention.output.LayerNorm",
	widen: "intermediate.dense", narrow: "output.dense", outputNorm: "output.LayerNorm",
	pooler: "pooler.dense", poolerActivation: "Tanh", classifier: "classifier", hasSegments: true,
}

var distilFamily = family{
	layer: "transformer.layer.%d.", query: "attention.q_lin", key: "attention.k_lin", value: "attention.v_lin",
	attended: "attention.out_lin", attendedNorm: "sa_layer_norm",
	widen: "ffn.lin1", narrow: "ffn.lin2", outputNorm: "output_layer_norm",
	pooler: "pre_classifier", poolerActivation: "Relu", classifier: "classifier",
}

func readConfig(path string) (c config, f family, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &c)
	}
	if err != nil {
		return c, f, fmt.Errorf("read %s: %w", path, err)
	}
	c.Width, c.Layers, c.Heads = cmp.Or(c.Width, c.DistilWidth), cmp.Or(c.Layers, c.DistilLayers), cmp.Or(c.Heads, c.DistilHeads)
	c.Activation, c.Epsilon = cmp.Or(c.Activation, c.DistilActivation), cmp.Or(c.Epsilon, 1e-12)
	switch c.Type {
	case "bert":
		f = bertFamily
	case "xlm-roberta":
		f = bertFamily
		f.pooler, f.classifier, f.positionsFollowThePaddingsIndex = "classifier.dense", "classifier.out_proj", true
	case "distilbert":
		f = distilFamily
	}
	switch {
	case f.layer == "" || c.Activation != "gelu" || cmp.Or(c.Positions, "absolute") != "absolute":
		return c, f, fmt.Errorf("%s describes a model of type %.40q, and from safetensors Hexis runs only plain bert, distilbert and xlm-roberta: "+
			"export it to ONNX, or serve it through an OpenAI-compatible endpoint", path, c.Type)
	case c.Width <= 0 || c.Layers <= 0 || c.Heads <= 0 || c.Width%c.Heads != 0 || c.Padding < 0:
		return c, f, fmt.Errorf("%s lacks the model's sizes, or they do not fit each other", path)
	}
	return c, f, nil
}
