package main

import (
	"hexis/internal/llm"
	"hexis/internal/llm/messages"
	"hexis/internal/llm/responses"
)

func init() {
	llm.Register(llm.MessagesAPI, messages.Speak)
	llm.Register(llm.ResponsesAPI, responses.Speak)
}
