package ingest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"strings"

	"hexis/internal/ingest/format"
)

// edition is raised when the same chunks would now be stored differently, so that no older document counts as unchanged.
const edition = "2"

// digest hashes a document's chunks, and so is the same for a file that was only saved another way.
type digest struct {
	hash hash.Hash
	// A transcript's is a chain: each chunk is hashed with the digest so far. So it can go on from a stored one.
	isChain bool
	link    []byte
}

func newDigest(formatName string) digest {
	return digest{hash: sha256.New(), isChain: formatName == format.ClaudeCode}
}

// chainFrom goes on from a stored digest. From one that is not of this kind, it gives a digest that matches nothing.
func chainFrom(stored string) digest {
	chain := newDigest(format.ClaudeCode)
	if link, err := hex.DecodeString(contentOf(stored)); err == nil {
		chain.link = link
	}
	return chain
}

func (d *digest) add(chunk format.Chunk) {
	if d.isChain {
		d.hash.Reset()
		d.hash.Write(d.link)
	}
	fmt.Fprintf(d.hash, "%s\x00%s\x00%s\x00%s\x00%d\x00", chunk.Content, chunk.Gap, chunk.Place, chunk.Speaker, chunk.At.UnixMicro())
	if d.isChain {
		d.link = d.hash.Sum(nil)
	}
}

func (d *digest) String() string {
	if d.link != nil {
		return hex.EncodeToString(d.link)
	}
	return hex.EncodeToString(d.hash.Sum(nil))
}

// stamp is a digest as it is stored: with what else decides how the chunks are.
func (in *Ingester) stamp(content digest) string {
	if in.options.KeepSecrets {
		return content.String() + ":" + edition + ":with secrets"
	}
	return content.String() + ":" + edition
}

// contentOf is the part of a stored digest that stands for the chunks.
func contentOf(stamp string) string {
	content, _, _ := strings.Cut(stamp, ":")
	return content
}
