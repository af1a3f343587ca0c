package rest

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnExcerptEndsAtTheLastError(t *testing.T) {
	const stamp = "2026-01-01T10:00:00.1234567Z "
	long := strings.Repeat("x", 2*excerptBytes)
	noise, cleanUp := strings.Repeat(stamp+"noise\n", 1000), strings.Repeat("postgres: checkpoint\n", 1000)
	for log, want := range map[string]string{
		"##[error]first\n" + noise + "FAIL\n##[error]exit code 1\n" + cleanUp: `^(noise\n)+FAIL\n##\[error\]exit code 1\n$`,
		noise + "##[error]cut off":                                                 `^(noise\n)+##\[error\]cut off\n$`,
		"short\r\n##[error]x\r\nafter\r\n":                                         `^short\n##\[error\]x\n$`,
		noise + cleanUp:                                                            `^(postgres: checkpoint\n)+$`,
		"FAIL\nsaw " + long + "\n##[error]" + long + "\n" + cleanUp:                `^FAIL\nsaw \[cut\]\n##\[error\]\[cut\]\n$`,
		strings.Repeat("50%\r", 5000) + "##[error]x\n" + cleanUp:                   `^##\[error\]x\n$`,
		stamp + "##[error]Not equal\nExpected: 1\nReceived: 2\n" + noise + cleanUp: `^##\[error\]Not equal\nExpected: 1\nReceived: 2\n$`,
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
