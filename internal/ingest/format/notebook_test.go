package format

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestANotebookGivesItsCellsSources(t *testing.T) {
	found := read(t, "tides.ipynb", `{"metadata": {"cells": 1}, "cells": [
		{"cell_type": "markdown", "source": ["# Tides\n", "By the hour."]},
		{"cell_type": "code", "source": "if high:\n    plot()\n", "outputs": [{"data": {"image/png": "iVBORw0KGgo="}}]}], "nbformat": 4}`)
	assert.Equal(t, []string{"[cells 1-2] # Tides\nBy the hour.\n\nif high:\n    plot()"}, found.shown())
	assert.Equal(t, []string{"these were left out: the cells' outputs"}, found.notes)

	for _, other := range []string{`{"worksheets": [{"input": "plot()"}]}`, `{"cells": [{"source": "plot()"}`, `["plot()"]`} {
		found = read(t, "old.ipynb", other)
		assert.Contains(t, found.text(), "plot()")
		assert.Contains(t, found.notes[0], "not a notebook")
	}
}
