package character

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestACardsVoiceIsKeptShort(t *testing.T) {
	samples, unused := voice(strings.Repeat("Hello there. ", 500), "<START>\r\nOne\n<start>Two<START><START>Three<START>Four")
	require.Len(t, samples, 4)
	assert.Less(t, len(samples[0]), passageBytes)
	assert.Equal(t, "A sample of how I talk:\nThree", samples[3])
	assert.Equal(t, []string{"the end of a long greeting or example", "the example messages after the first 3"}, unused)
}
