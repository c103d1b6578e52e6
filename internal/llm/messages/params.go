package messages

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/packages/param"

	"hexis/internal/llm"
)

// usualMaxTokens is for a request that names none, as the API needs one.
const usualMaxTokens = 8192

func newParams(call llm.SDKCall) (anthropic.MessageNewParams, error) {
	request := call.Request
	params := anthropic.MessageNewParams{Model: call.Model, MaxTokens: int64(cmp.Or(request.MaxTokens, usualMaxTokens))}
	for _, tool := range request.Tools {
		params.Tools = append(params.Tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name: tool.Name, Description: anthropic.String(tool.Description), InputSchema: param.Override[anthropic.ToolInputSchemaParam](tool.Parameters),
		}})
	}
	if request.OneToolCall {
		params.ToolChoice.OfAuto = &anthropic.ToolChoiceAutoParam{DisableParallelToolUse: anthropic.Bool(true)}
	}
	if request.Temperature != nil {
		params.Temperature = anthropic.Float(*request.Temperature)
	}
	if llm.IsStrict(request.Schema) { // it takes no other kind
		schema, err := llm.SchemaFields(request.Schema)
		if err != nil {
			return params, err
		}
		params.OutputConfig.Format.Schema = schema
	}
	switch call.Effort {
	case llm.EffortNone:
		params.Thinking.OfDisabled = &anthropic.ThinkingConfigDisabledParam{}
	case llm.EffortLow:
		params.OutputConfig.Effort = anthropic.OutputConfigEffortLow
	}
	return params, addMessages(&params, request)
}

// addMessages also marks up to three places to cache: after the instructions, which every call shares; before the user's
// last message, where the next turn will differ; and at the end, from where the next step goes on.
func addMessages(params *anthropic.MessageNewParams, request llm.Request) error {
	turn := llm.LastUserMessage(request.Messages)
	for place, message := range request.Messages {
		if message.Role == llm.RoleSystem && len(params.Messages) == 0 {
			if strings.TrimSpace(message.Content) != "" {
				params.System = append(params.System, anthropic.TextBlockParam{Text: message.Content})
			}
			continue
		}
		if place == turn {
			cacheUpToHere(params.Messages)
		}
		blocks, err := blocksOf(message)
		if err != nil {
			return err
		}
		params.Messages = join(params.Messages, message.Role, blocks)
	}
	if len(params.System) > 0 {
		params.System[0].CacheControl = anthropic.NewCacheControlEphemeralParam()
	}
	if len(request.Tools) > 0 { // writing to the cache costs extra, and without tools there is no next step
		cacheUpToHere(params.Messages)
	}
	return nil
}

func cacheUpToHere(messages []anthropic.MessageParam) {
	if len(messages) == 0 {
		return
	}
	blocks := messages[len(messages)-1].Content
	if mark := blocks[len(blocks)-1].GetCacheControl(); mark != nil {
		*mark = anthropic.NewCacheControlEphemeralParam()
	}
}

// join keeps to the API's rules: the user speaks first, the roles alternate, and tools' results come before any text.
func join(messages []anthropic.MessageParam, from llm.Role, blocks []anthropic.ContentBlockParamUnion) []anthropic.MessageParam {
	role := anthropic.MessageParamRoleUser
	if from == llm.RoleAssistant {
		role = anthropic.MessageParamRoleAssistant
	}
	switch {
	case len(blocks) == 0:
		return messages
	case len(messages) == 0 && from == llm.RoleAssistant:
		messages = append(messages, anthropic.NewUserMessage(anthropic.NewTextBlock("(The conversation begins.)")))
	}
	if len(messages) == 0 || messages[len(messages)-1].Role != role {
		return append(messages, anthropic.MessageParam{Role: role, Content: blocks})
	}
	last := &messages[len(messages)-1]
	place := len(last.Content)
	for from == llm.RoleTool && place > 0 && last.Content[place-1].OfToolResult == nil {
		place--
	}
	last.Content = slices.Insert(last.Content, place, blocks...)
	return messages
}

func blocksOf(message llm.Message) (blocks []anthropic.ContentBlockParamUnion, err error) {
	said := strings.TrimSpace(message.Content) != ""
	if message.Role == llm.RoleTool {
		if !said {
			message.Content = llm.NoOutput
		}
		return append(blocks, anthropic.NewToolResultBlock(callID(message.ToolCallID), message.Content, false)), nil
	}
	if len(message.ToolCalls) > 0 && message.ToolCalls[0].Reasoning != nil {
		var thoughts []struct{ Type, Thinking, Signature, Data string }
		if err := json.Unmarshal(message.ToolCalls[0].Reasoning, &thoughts); err != nil {
			return nil, fmt.Errorf("read a call's stored thinking: %w", err)
		}
		for _, thought := range thoughts {
			if thought.Type == "redacted_thinking" {
				blocks = append(blocks, anthropic.NewRedactedThinkingBlock(thought.Data))
			} else {
				blocks = append(blocks, anthropic.NewThinkingBlock(thought.Signature, thought.Thinking))
			}
		}
	}
	if said {
		blocks = append(blocks, anthropic.NewTextBlock(message.Content))
	}
	for _, call := range message.ToolCalls {
		blocks = append(blocks, anthropic.NewToolUseBlock(callID(call.ID), json.RawMessage(call.ObjectArguments()), call.Name))
	}
	return blocks, nil
}

var notInID = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// callID makes another provider's id, such as "functions.recall:0", one that this API takes.
func callID(id string) string {
	return notInID.ReplaceAllStringFunc(id, func(other string) string { return fmt.Sprintf("-%x", other) })
}
