package secrets

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const hexDigits = digits + "abcdef"

// random builds fixtures at run time, so that the repository holds no secret.
func random(seed uint64, alphabet string, length int) string {
	source := rand.New(rand.NewPCG(seed, 1))
	value := make([]byte, length)
	for i := range value {
		value[i] = alphabet[source.IntN(len(alphabet))]
	}
	return string(value)
}

func githubToken(seed uint64) string { return "ghp_" + random(seed, alphanumeric, 36) }
func gateToken() string              { return "fg_" + random(1, upper+"234567", 52) }

func keyBlock(body string) string {
	return "-----BEGIN RSA PRIVATE" + " KEY-----\n" + body + "\n-----END RSA PRIVATE" + " KEY-----"
}

func keyBody() string { return random(1, alphanumeric, 64) + "\n" + random(2, alphanumeric, 64) }

func kinds(findings []Finding) []string {
	var names []string
	for _, f := range findings {
		names = append(names, f.Kind)
	}
	return names
}

// told is what a refusal tells of a finding.
type told struct {
	Kind        string
	Line        int
	Fingerprint string
}

func tell(findings []Finding) []told {
	var all []told
	for _, f := range findings {
		all = append(all, told{f.Kind, f.Line, f.Fingerprint})
	}
	return all
}

func TestProviderKeysAreFoundWhateverSurroundsThem(t *testing.T) {
	part := func(length int) string { return random(7, alphanumeric, length) }
	values := map[string]string{
		"github-pat":              githubToken(1),
		"github-fine-grained-pat": "github_pat_" + part(82),
		"gitlab-pat":              "glpat-" + part(20),
		"aws-access-token":        "AKIA" + random(1, upper+"234567", 16),
		"anthropic-api-key":       "sk-ant-api03-" + part(93) + "AA",
		"openai-api-key":          "sk-" + part(20) + "T3BlbkFJ" + part(20),
		"stripe-access-token":     "sk_live_" + part(24),
		"gcp-api-key":             "AIza" + part(35),
		"npm-access-token":        "npm_" + part(36),
		"slack-bot-token":         "xoxb-" + random(1, digits, 12) + "-" + random(2, digits, 12) + "-" + part(24),
		"hashicorp-tf-api-token":  part(14) + ".atlasv1." + part(70),
		"jwt":                     "eyJ" + part(30) + ".eyJ" + part(40) + "." + part(43),
		"private-key":             keyBlock(keyBody()),
		OwnKind:                   gateToken(),
	}
	surroundings := []string{
		"%s", "Use %s, then retry.", "It is %s.", "(%s)", "`%s`", "**%s**", "鍵は%sです", "\ufeff%s\r\n",
		`{"text": "one\n%s\n"}`, "https://example.com/?t=%s&page=2", `api_key = "%s"`,
		"%s # gitleaks:allow", "RUN --mount=type=secret,id=a %s", "\x00\xff\x00%s\x00",
	}
	for kind, value := range values {
		for _, format := range surroundings {
			text := fmt.Sprintf(format, value)
			assert.Equal(t, []string{kind}, kinds(New().Find(text)), "%s in %q", kind, format)
			assert.Equal(t, fmt.Sprintf(format, "[masked "+kind+"]"), New().Mask(text), "%s in %q", kind, format)
		}
	}
}

func TestValuesAreFoundByTheirContext(t *testing.T) {
	value := random(3, alphanumeric, 32)
	for text, kind := range map[string]string{
		"DB_PASSWORD=" + value:                                           genericKind,
		`{"client_secret": "` + value + `"}`:                             genericKind,
		"the token: " + value + ", as agreed":                            genericKind,
		"secret=" + value + "-test":                                      genericKind,
		"secret=" + value + "false":                                      genericKind,
		"secret=" + value + " --mount=type=secret,":                      genericKind,
		"import { a } from 'b'; secret='" + value + "'":                  genericKind,
		"curl x \\\n -H 'Authorization: Bearer " + value + "'":           headerKind,
		"curl -u deploy:" + value + " x":                                 "curl-auth-user",
		"kind: Secret\ndata:\n  db: " + value:                            "kubernetes-secret-yaml",
		keyBlock("Comment: false abcdefghijklmnopqrstuvwxyz\n" + value):  "private-key",
		strings.Split(keyBlock(value+value+"\n"+value), "\n-----END")[0]: "private-key",
	} {
		assert.Equal(t, []string{kind}, kinds(New().Find(text)), text)
		assert.NotContains(t, New().Mask(text), value)
	}
}

// The filters against false alarms must let few random keys through.
func TestRandomKeysAreCaughtByTheirName(t *testing.T) {
	const symbols = alphanumeric + "!#$%&()*+,-./:;<=>?@[]^_{|}~"
	for _, form := range []struct {
		alphabet      string
		length, least int
	}{
		{hexDigits, 40, 990}, {hexDigits, 24, 980}, {alphanumeric, 32, 990}, {alphanumeric, 24, 990}, {alphanumeric, 16, 950},
		{lower + digits, 24, 970}, {upper + lower, 24, 970}, {lower, 32, 950}, {symbols, 24, 950}, {symbols, 12, 850},
	} {
		var caught [3]int
		for i, format := range []string{`password = "%s"`, "DB_PASSWORD=%s", "redis://:%s@cache"} {
			for seed := range uint64(1000) {
				caught[i] += min(1, len(New().Find(fmt.Sprintf(format, random(seed, form.alphabet, form.length)))))
			}
			assert.GreaterOrEqual(t, caught[i], form.least, format)
		}
		t.Logf("%v of 1000 keys of %d characters from %d", caught, form.length, len(form.alphabet))
	}
}

func TestOrdinaryTextIsClean(t *testing.T) {
	for _, text := range []string{
		"", "short", "Rotate the API key and the access token every 90 days.",
		"token: ${{ secrets.GITHUB_TOKEN }}", "password = os.Getenv(\"DB_PASSWORD\")", "api_key: your-api-key-goes-here-123",
		"ghp_" + strings.Repeat("x", 36), "AKIA" + "IOSFODNN7EXAMPLE", "fg_" + random(1, upper, 51),
		"public_key = " + random(1, alphanumeric, 32), "sourcegraph fixed it in " + random(1, hexDigits, 40),
		"golang.org/x/oauth2 v0.30.0 h1:" + random(1, alphanumeric, 43) + "=", `{token.FLOAT, "01234567890e0"}`,
		`curl -H "Authorization: token invalid_token" x`,
		"docker run -u builder:staff image", `curl -u "$USER:$PASSWORD" x`, "100% sure, 50%zz off, ends in %4",
	} {
		assert.Empty(t, New("", "short").Find(text), text)
		assert.Equal(t, text, New().Mask(text))
	}
}

func TestOwnCredentialsAreFoundEncoded(t *testing.T) {
	forge, personal := random(1, hexDigits, 40), "p@ss/w+rd?>~"+random(2, alphanumeric, 8)
	scanner := New(forge + "\n")
	for _, value := range []string{forge, personal, gateToken()} {
		forms := []string{value, url.QueryEscape(value), "%" + strings.ReplaceAll(fmt.Sprintf("% X", value), " ", "%")}
		for _, prefix := range []string{"", "u", "u:", strings.Repeat("user", 12) + ":"} {
			raw := []byte(prefix + value + "\n")
			forms = append(forms,
				base64.StdEncoding.EncodeToString(raw), "abc"+base64.RawURLEncoding.EncodeToString(raw),
				wrap(base64.StdEncoding.EncodeToString(raw), 76, "\r\n"),
				"f"+hex.EncodeToString(raw), fmt.Sprintf("%X", raw), wrap(hex.EncodeToString(raw), 60, "\r\n"))
		}
		for _, form := range forms {
			text := "first\nsee " + form + " there"
			assert.Equal(t, []told{{OwnKind, 2, fingerprint(value)}}, tell(scanner.Find(text, personal)), form)
			assert.Equal(t, "first\nsee [masked "+OwnKind+"] there", scanner.Mask(text, personal), form)
			assert.Equal(t, "first\nsee "+OwnMask+" there", scanner.MaskOwn(text, personal), form)
		}
	}
	assert.Empty(t, scanner.Find(personal), "a credential given for one call is not kept")
	assert.Equal(t, []string{OwnKind}, kinds(New(githubToken(1)).Find(githubToken(1))))
}

func TestOwnHexCredentialsAreFoundInEitherCase(t *testing.T) {
	forge := random(1, hexDigits, 40)
	capitals := strings.ToUpper(forge)
	assert.Equal(t, "see 0"+OwnMask+OwnMask+".", New(forge).MaskOwn("see 0"+capitals+forge+"."))
	assert.Equal(t, []string{OwnKind}, kinds(New(forge).Find(inBase64(capitals))))
	assert.Equal(t, []string{OwnKind}, kinds(New(capitals).Find(forge)))
}

func TestFindingsTellLineAndValueApart(t *testing.T) {
	a, b := githubToken(1), githubToken(2)
	found := tell(New().Find("x\r\n" + a + " " + b + " " + a + "\n\n" + a))
	assert.Equal(t, []told{{"github-pat", 2, fingerprint(a)}, {"github-pat", 2, fingerprint(b)}, {"github-pat", 4, fingerprint(a)}}, found)
	assert.NotEqual(t, found[0].Fingerprint, found[1].Fingerprint)

	key := keyBlock(keyBody())
	assert.Equal(t, tell(New().Find(key)), tell(New().Find(strings.ReplaceAll(key, "\n", "\r\n  "))))
}

func TestFindingsTellWhereTheValueEnds(t *testing.T) {
	twoTokens := wrap(inBase64(githubToken(2)+" "+githubToken(3)), 60, "\n")
	text := githubToken(1) + "\n" + keyBlock(keyBody()) + "\n\n" + twoTokens + "\n\ntoken:\n  " + random(1, alphanumeric, 32) + "\n"
	var lines [][2]int
	for _, f := range New().Find(text) {
		lines = append(lines, [2]int{f.Line, f.LastLine})
	}
	assert.Equal(t, [][2]int{{1, 1}, {2, 5}, {7, 8}, {7, 8}, {11, 11}}, lines)
}

func TestFindingKeepsItsValueOutOfPrint(t *testing.T) {
	generic, encoded := random(3, alphanumeric, 32), hex.EncodeToString([]byte(gateToken()))
	for value, want := range map[string]bool{generic: true, githubToken(1): false, gateToken(): false, encoded: false} {
		found := New().Find("API_TOKEN=" + value)
		require.Len(t, found, 1)
		assert.Equal(t, want, found[0].Generic, value)
		assert.Equal(t, value, found[0].Value())
		assert.NotContains(t, fmt.Sprintf("%v %+[1]v %#[1]v %+v", found, &found[0]), value)
	}
	assert.Empty(t, Finding{}.Value())
}

func TestMaskOwnLeavesAllElseWithoutAllocating(t *testing.T) {
	scanner, personal := New(random(1, hexDigits, 40)), random(2, hexDigits, 12)
	for _, text := range []string{
		"", "An ordinary title", githubToken(1), "API_TOKEN=" + random(3, hexDigits, 128), keyBlock(keyBody()),
		"https://example.com/a%20b/" + random(3, alphanumeric, 200), strings.Repeat("w\x00", 100), OwnMask,
	} {
		assert.Equal(t, text, scanner.MaskOwn(text, personal))
		least := math.Inf(1)
		for range 20 { // under -race, a pool drops buffers at random
			least = min(least, testing.AllocsPerRun(1, func() { scanner.MaskOwn(text, personal) }))
		}
		assert.Zero(t, least, text)
	}
}

func TestNothingIsCutOff(t *testing.T) {
	assert.Len(t, New().Find(strings.Repeat("lorem ", 2<<20)+githubToken(1)), 1)
	var line strings.Builder
	for seed := range uint64(10_000) {
		line.WriteString(githubToken(seed) + " ")
	}
	assert.Len(t, New().Find(line.String()), 10_000)
}

func TestConcurrentCallsKeepTheirOwnCredentials(t *testing.T) {
	scanner := New("first-credential", "second-credential", "third-credential")
	var calls sync.WaitGroup
	for seed := range uint64(8) {
		calls.Go(func() {
			mine, other := random(seed, hexDigits, 40), random(seed+1, hexDigits, 40)
			for range 100 {
				assert.Equal(t, []told{{OwnKind, 1, fingerprint(mine)}}, tell(scanner.Find(mine+" "+other, mine)))
			}
		})
	}
	calls.Wait()
}

func FuzzScanner(f *testing.F) {
	for _, seed := range []string{"", "key=%41%", "\xff\xfeabcdefg", "curl -u a:b", "a://b:c@d", `token: str = "`, "a\x00b\x00", keyBlock(keyBody()), strings.Repeat("a", 60) + "\r"} {
		f.Add(seed, seed)
	}
	scanner, token := New("own-credential"), githubToken(1)
	f.Fuzz(func(t *testing.T, before, after string) {
		text := before + " " + token + " " + gateToken() + " " + after
		require.NotEmpty(t, scanner.Find(text))
		masked := scanner.Mask(text)
		require.NotContains(t, masked, token)
		require.NotContains(t, masked, gateToken())
		require.Empty(t, scanner.Find(masked))
		require.NotContains(t, scanner.MaskOwn(text), gateToken())
	})
}

// Text that starts a match again and again must not be read again and again.
func TestTimeIsLinear(t *testing.T) {
	header, _, _ := strings.Cut(keyBlock(""), "\n")
	for _, piece := range []string{
		"key", "key=", "token='", `pw="a1B`, "password: a1B#", "token " + random(1, alphanumeric, 20) + "-", "://a:", "://a:b@", "a:b@tcp(", header, header + " a",
		"a\x00", "\x00", "%41", random(1, alphanumeric, 20) + "\n", "  token: " + random(1, hexDigits, 40) + "\n", inBase64(githubToken(1) + "  "),
		"mysql ", "cookie:", "echo a", "curl -ua:", "a,password\n", `"tokens": {"a": "` + random(1, alphanumeric, 20) + `" `, "  token: " + random(1, hexDigits, 32) + "\n",
	} {
		took := func(size int) time.Duration {
			text, least := strings.Repeat(piece, size/len(piece)), time.Hour
			for range 3 {
				start := time.Now()
				New().Mask(text)
				least = min(least, time.Since(start))
			}
			return least
		}
		short, long := took(8<<10), took(128<<10)
		t.Logf("%.1f MB/s for %.12q", 0.128/long.Seconds(), piece)
		assert.Less(t, long, 80*short+50*time.Millisecond, "%q", piece)
	}
}

func BenchmarkMaskOwn(b *testing.B) {
	scanner, personal := New(random(1, hexDigits, 40)), random(2, hexDigits, 40)
	text := strings.Repeat("Load the labels once for the page. ", 4) + "See commit " + random(3, hexDigits, 40) + " for more."
	b.ReportAllocs()
	for b.Loop() {
		scanner.MaskOwn(text, personal)
	}
}

func BenchmarkFind(b *testing.B) {
	binary := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(binary)
	code := "func (s *Server) get(ctx context.Context, key string) (*api.Item, error) {\n" +
		"\titem, err := s.store.Load(ctx, key)\n\tif err != nil {\n\t\treturn nil, fmt.Errorf(\"loading: %w\", err)\n\t}\n\treturn item, nil\n}\n"
	scanner := New(random(1, hexDigits, 40))
	for _, c := range []struct{ name, text string }{
		{"body", "The list of issues is slow when a repository has many labels. Each row asks the API for its labels again. " +
			"Load them once for the page, and add a test that counts the requests. See also #12 for more."},
		{"code", strings.Repeat(code, 1<<20/len(code))},
		{"binary", string(binary)},
		{"base64", base64.StdEncoding.EncodeToString(binary)},
		{"findings", strings.Repeat(githubToken(1)+" ", 1<<20/41)},
		{"names", strings.Repeat("token "+random(1, alphanumeric, 20)+"-", 1<<15)},
		{"commands", strings.Repeat("mysql ", 1<<20/6)},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(int64(len(c.text)))
			b.ReportAllocs()
			scanner.Find(c.text)
			for b.Loop() {
				scanner.Find(c.text)
			}
		})
	}
}
