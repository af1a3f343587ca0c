package secrets

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
)

func wrap(text string, width int, lineBreak string) string {
	var lines []string
	for line := range slices.Chunk([]byte(text), width) {
		lines = append(lines, string(line))
	}
	return strings.Join(lines, lineBreak)
}

func providerKeys() map[string]string {
	return map[string]string{
		"github-pat":          githubToken(1),
		"aws-access-token":    "AKIA" + random(1, upper+"234567", 16),
		"stripe-access-token": "sk_live_" + random(1, alphanumeric, 25),
		privateKeyKind:        keyBlock(keyBody()),
	}
}

func TestProviderKeysAreFoundEncoded(t *testing.T) {
	for kind, value := range providerKeys() {
		for _, prefix := range []string{"", ":", "u:", "\x00\xff\xfe\x01", strings.Repeat("user", 12) + "="} {
			raw := []byte(prefix + value)
			encoded := base64.StdEncoding.EncodeToString(raw)
			for _, form := range []string{
				encoded, "a/" + base64.RawURLEncoding.EncodeToString(raw), hex.EncodeToString(raw),
				wrap(encoded, 76, "\r\n"), wrap(encoded, 64, "\n    "), wrap(encoded, 60, `\n`), wrap(encoded, 20, "\n"),
			} {
				text := "first\nsee " + form + " there"
				found := New().Find(text)
				if assert.Equal(t, []told{{kind, 2, fingerprint(value)}}, tell(found), form) {
					assert.Equal(t, form, found[0].Value())
					assert.False(t, found[0].Generic)
				}
				assert.Equal(t, "first\nsee [masked "+kind+"] there", New().Mask(text))
			}
		}
	}
}

func TestTheNextLineDoesNotHideAnEncodedKey(t *testing.T) {
	text := "a: " + inBase64(":AKIA"+random(1, upper+"234567", 16)) + "\nYWJj: b"
	assert.Equal(t, []string{"aws-access-token"}, kinds(New().Find(text)))
}

// Otherwise a source map or an image would be refused for what looks like a setting.
func TestOnlyKnownFormatsAreFoundEncoded(t *testing.T) {
	assertClean(t, inBase64("kind: Secret\ndata:\n  a: "+random(1, alphanumeric, 24)))
}

// Otherwise allowing the first would let the second through.
func TestEachKeyInOneEncodedRunIsReported(t *testing.T) {
	assert.Len(t, New().Find(inBase64(githubToken(1)+" "+githubToken(2))), 2)
}

func TestUTF16IsRead(t *testing.T) {
	values := providerKeys()
	values[OwnKind] = gateToken()
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		for kind, value := range values {
			for _, around := range [][2]string{{"\n", ""}, {"\ufeffa\r\n", "\r\n"}, {"\n鍵は", "です"}} {
				wide, _ := binary.Append(nil, order, utf16.Encode([]rune(around[0]+value+around[1])))
				for _, text := range []string{string(wide), "\x01" + string(wide)} {
					assert.Equal(t, []told{{kind, 2, fingerprint(value)}}, tell(New().Find(text)), "%q", text)
					assert.NotContains(t, strings.ReplaceAll(New().Mask(text), "\x00", ""), value[4:12])
					assert.Equal(t, kind == OwnKind, strings.Contains(New().MaskOwn(text), OwnMask))
				}
			}
		}
	}
}
