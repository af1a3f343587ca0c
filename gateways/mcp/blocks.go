package mcp

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/proto"

	"forgegate/gateways/apijson"
	pb "forgegate/proto/forgegate/v1"
)

// This file moves file, diff and log text out of an answer's JSON, where it would be one long line of escapes.

// block is a text between two tags, each on a line of its own. Many clients run the blocks together,
// so the tags say where each ends. They are random, so that no text can hold them.
type block struct {
	tag string
	// about is the attribute that says whose text it is, or "".
	about string
	text  string
}

func (b block) AppendText(out []byte) ([]byte, error) {
	out = append(fmt.Appendf(out, "<%s%s>\n", b.tag, b.about), b.text...)
	return fmt.Appendf(out, "\n</%s>\n", b.tag), nil
}

// splitAnswer returns an answer's JSON, and the blocks that follow it. The JSON has a block's
// tag in place of its text, and the tag ends in the block's index.
func splitAnswer(answer proto.Message) (json []byte, blocks []block) {
	var random string
	json = apijson.AppendWithBlocks(nil, answer, func(m proto.Message, field, text string) string {
		about, moves := belongsInBlock(m, field)
		if !moves {
			return ""
		}
		if random == "" {
			random = strings.ToLower(rand.Text()[:8])
		}
		tag := fmt.Sprintf("text-%s-%d", random, len(blocks)+1)
		blocks = append(blocks, block{tag, about, text})
		return tag
	})
	return json, blocks
}

func belongsInBlock(m proto.Message, field string) (about string, moves bool) {
	switch m := m.(type) {
	case *pb.File:
		return fmt.Sprintf(" path=%q", m.GetPath()), field == "content"
	case *pb.GetDiffResponse:
		return "", field == "diff"
	case *pb.Check:
		return "", field == "log_tail"
	case *pb.Match:
		// A single line is short, and its tags would be longer than it is.
		if field == "text" && strings.Contains(m.GetText(), "\n") {
			return fmt.Sprintf(" path=%q line=%d", m.GetPath(), m.GetLine()), true
		}
	}
	return "", false
}

// No JSON string can hold this, since its quotes would be escaped.
var blockReference = regexp.MustCompile(apijson.BlockSuffix + `":"(text-\w+-(\d+))"`)

// JoinBlocks turns the text blocks of a tool's result into one JSON answer, as REST gives it.
func JoinBlocks(blocks []string) (joined string, err error) {
	joined = blockReference.ReplaceAllStringFunc(blocks[0], func(reference string) string {
		parts := blockReference.FindStringSubmatch(reference)
		var text string
		var closed bool
		if index, _ := strconv.Atoi(parts[2]); index < len(blocks) {
			_, text, _ = strings.Cut(blocks[index], "\n")
			text, closed = strings.CutSuffix(text, "\n</"+parts[1]+">\n")
		}
		if !closed {
			err = fmt.Errorf("the result lacks the block %s", parts[1])
		}
		quoted, _ := jsontext.AppendQuote([]byte(`":`), text) // It came out of JSON, so it is UTF-8.
		return string(quoted)
	})
	return joined, err
}
