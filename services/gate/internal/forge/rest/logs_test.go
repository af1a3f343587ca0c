package rest

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnExcerptEndsAtTheLastError(t *testing.T) {
	noise, cleanUp := strings.Repeat("2026-01-01T10:00:00.1234567Z noise\n", 1000), strings.Repeat("postgres: checkpoint\n", 1000)
	for log, want := range map[string]string{
		"##[error]first\n" + noise + "FAIL\n##[error]exit code 1\n" + cleanUp: `^(noise\n)+FAIL\n##\[error\]exit code 1\n$`,
		noise + "##[error]cut off":         `^(noise\n)+##\[error\]cut off$`,
		"short\r\n##[error]x\r\nafter\r\n": `^short\r\n##\[error\]x\r\n$`,
		noise + cleanUp:                    `^(postgres: checkpoint\n)+$`,
		"##[error]" + strings.Repeat("x", 2*excerptBytes) + "\nend\n": `^end\n$`,
	} {
		for _, size := range []int{1, 7, 4096, 1 << 20} {
			var e excerpt
			for part := range slices.Chunk([]byte(log), size) {
				_, _ = e.Write(part)
			}
			assert.Regexp(t, want, e.String(), "in parts of %d", size)
			assert.LessOrEqual(t, len(e.String()), excerptBytes)
		}
	}
}
