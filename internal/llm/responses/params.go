package responses

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/openai/openai-go/v3/packages/param"
	sdk "github.com/openai/openai-go/v3/responses"

	"hexis/internal/llm"
)

// fewestMaxTokens is the lowest limit that the API takes.
const fewestMaxTokens = 16

// newParams asks OpenAI to store nothing, so the model's thinking travels with the history, encrypted.
func newParams(call llm.SDKCall) (sdk.ResponseNewParams, error) {
	request := call.Request
	params := sdk.ResponseNewParams{
		Model: call.Model, Store: param.NewOpt(false), Include: []sdk.ResponseIncludable{sdk.ResponseIncludableReasoningEncryptedContent},
	}
	params.Reasoning.Effort = sdk.ReasoningEffort(call.Effort)
	if request.MaxTokens > 0 {
		params.MaxOutputTokens = param.NewOpt(int64(max(request.MaxTokens, fewestMaxTokens)))
	}
	if request.Temperature != nil {
		params.Temperature = param.NewOpt(*request.Temperature)
	}
	if request.OneToolCall {
		params.ParallelToolCalls = param.NewOpt(false)
	}
	if request.Schema != nil {
		schema, err := llm.SchemaFields(request.Schema)
		if err != nil {
			return params, err
		}
		params.Text.Format.OfJSONSchema = &sdk.ResponseFormatTextJSONSchemaConfigParam{Name: "answer", Schema: schema, Strict: param.NewOpt(llm.IsStrict(request.Schema))}
	}
	for _, tool := range request.Tools {
		schema, err := llm.SchemaFields(tool.Parameters)
		if err != nil {
			return params, err
		}
		// Strict is the default here, and would make the model fill in every optional argument.
		params.Tools = append(params.Tools, sdk.ToolUnionParam{OfFunction: &sdk.FunctionToolParam{
			Name: tool.Name, Description: param.NewOpt(tool.Description), Parameters: schema, Strict: param.NewOpt(false),
		}})
	}
	for _, message := range request.Messages {
		items, err := itemsOf(message)
		if err != nil {
			return params, err
		}
		params.Input.OfInputItemList = append(params.Input.OfInputItemList, items...)
	}
	return params, nil
}

func itemsOf(message llm.Message) (items []sdk.ResponseInputItemUnionParam, err error) {
	said := strings.TrimSpace(message.Content) != ""
	if message.Role == llm.RoleTool {
		if !said {
			message.Content = llm.NoOutput
		}
		result := sdk.ResponseInputItemParamOfFunctionCallOutput(message.Content)
		result.OfFunctionCallOutput.CallID = param.NewOpt(message.ToolCallID)
		return append(items, result), nil
	}
	if len(message.ToolCalls) > 0 && message.ToolCalls[0].Reasoning != nil {
		var thoughts []struct {
			ID        string
			Encrypted string `json:"encrypted_content"`
		}
		if err := json.Unmarshal(message.ToolCalls[0].Reasoning, &thoughts); err != nil {
			return nil, fmt.Errorf("read a call's stored thinking: %w", err)
		}
		for _, thought := range thoughts {
			item := sdk.ResponseInputItemParamOfReasoning(thought.ID, []sdk.ResponseReasoningItemSummaryParam{})
			item.OfReasoning.EncryptedContent = param.NewOpt(thought.Encrypted)
			items = append(items, item)
		}
	}
	if said {
		item := sdk.ResponseInputItemParamOfMessage(message.Content, sdk.EasyInputMessageRole(message.Role))
		if len(message.ToolCalls) > 0 {
			item.OfMessage.Phase = sdk.EasyInputMessagePhaseCommentary
		}
		items = append(items, item)
	}
	for _, call := range message.ToolCalls {
		items = append(items, sdk.ResponseInputItemParamOfFunctionCall(call.ObjectArguments(), call.ID, call.Name))
	}
	return items, nil
}
