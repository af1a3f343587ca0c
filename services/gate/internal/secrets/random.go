package secrets

import (
	"math"
	"slices"
	"strings"
	"sync"
)

const (
	// From this length on, an unbroken value need not be mixed.
	shortestUnmixed = 20
	// A value's start tells enough about it.
	longestJudged = 256
)

var (
	letterBytes    = byteSet(upper + lower)
	lowerBytes     = byteSet(lower)
	upperBytes     = byteSet(upper)
	digitBytes     = byteSet(digits)
	separatorBytes = byteSet("_-./:")
	uuidBytes      = byteSet(digits + "abcdefABCDEF-")

	notSecret = anyOf(``, []string{
		`^(?i:sha\d+|md5|h1|pbkdf2\w*|scrypt)[:$=-]|^\$(?:\d[a-z]?|argon2\w*|apr1|pbkdf2[\w-]*)\$|^ENC[\[(]`, // a hash or ciphertext
		`^Ag[A-D][A-Za-z0-9+/]{80}`,                                 // a SealedSecret's ciphertext
		`^pk_(?:live|test)_|^0x[\da-fA-F]{40}$`,                     // a publishable key, or an address on a blockchain
		`^v?\d+\.\d+\.\d+[-+]|\w/[\w.-]+#[\da-f]{7,40}$`,            // a package's version
		`EXAMPLE|\.\.\.`,                                            // a sample
		`[$#]\{[\w.:-]{2,}\}|\{\{[\w.]+\}\}|^\$[A-Z\d]+_[A-Z\d_]+$`, // a template
		`(?i:a-z).*0-9|0-9(?i:\]|a-[fz])|\(\?(?::|[=!]\.|[ims]+\))|\\[uU][\da-fA-F]{4}|\\x0\d.*\\x0\d`, // a regular expression or escapes
		`://|^[au]rn:|^/(?:tmp|var|run|etc|home|usr|opt)/|^\d{4}-\d\d-\d\dT|^\{\\*"|,\w+,\w+,`,         // a place, a time or a structure
	}, ``)

	// Words that people respell as "P@ssw0rd" for a password that protects nothing.
	respelledWords = []string{"password", "passwd", "pass", "secret", "admin", "strong", "secure", "change", "letmein", "welcome", "qwerty", "test", "super"}
	plainSpelling  = strings.NewReplacer("0", "o", "1", "i", "3", "e", "4", "a", "5", "s", "7", "t", "@", "a", "$", "s")

	// A password that is a variable or a path, or says what it is, stands for another.
	placeholderPassword = compiled(`^[$%<{\[#/]|(?i:pass|pwd|secret|token|api.?key|change|your|example|sample|test|dummy|fake)`)

	// The gitleaks stop words lack these, which are common in names of keys and ciphers.
	moreWords = strings.Fields("url hex utf sha rsa aes jwt jws cbc gcm pem der pkcs hmac ecdh uint your xyz foo baz qux key invalid expired wrong fake dummy")

	// syllables has, by slot, every three letters that occur in a known word.
	syllables = sync.OnceValue(func() *[1 << 15]bool {
		var known [1 << 15]bool
		for _, word := range slices.Concat(stopWords(), moreWords, respelledWords) {
			for i := range len(word) - 2 {
				if lowerBytes.skip(word, i) >= i+3 {
					known[slot(word[i], word[i+1], word[i+2])] = true
				}
			}
		}
		return &known
	})
)

// looksRandom tells a generated key or password from a name, a number or a placeholder.
func looksRandom(value string) bool {
	value = value[:min(len(value), longestJudged)]
	unmixed := len(value) >= shortestUnmixed && wordBytes.skip(value, 0) == len(value) && digitBytes.skip(value, 0) < len(value)
	if len(value) < shortestCredential || !unmixed && !mixed(value) {
		return false
	}
	var plain [longestJudged]bool
	markPatterns(value, plain[:])
	if len(value) < 16 || uuidBytes.skip(value, 0) < len(value) { // hex spells words by chance
		markSyllables(value, plain[:])
		markRespelled(value, plain[:])
	}
	left := unmarked(plain[:len(value)])
	// A long prefix such as "django-insecure-" must not hide the key after it.
	enough := 2*left > len(value) || left >= 24 && 5*left > 2*len(value)
	return enough && entropy(value) > 2.5 && !notSecret().MatchString(value)
}

// looksChosen tells a password that a person made of words and digits from a placeholder.
// It is for places where nothing but a password stands.
func looksChosen(value string) bool {
	if len(value) < shortestCredential || visibleBytes.skip(value, 0) < len(value) ||
		!strings.ContainsAny(value, digits) || !strings.ContainsAny(value, upper+lower) {
		return false
	}
	plain := make([]bool, len(value))
	markPatterns(value, plain)
	markRespelled(value, plain)
	return 3*unmarked(plain) > len(value) && !placeholderPassword().MatchString(value) && !notSecret().MatchString(value)
}

func unmarked(plain []bool) (count int) {
	for _, explained := range plain {
		if !explained {
			count++
		}
	}
	return count
}

// mixed tells whether value goes between letters and digits, or from small letters to
// capitals, three times or more. Keys do; numbers and "dummy_token_123" do not.
// Symbols stand in for all but one of these changes.
func mixed(value string) bool {
	changes, symbols, last := 0, 0, byte(0)
	for i := range len(value) {
		switch b := value[i]; {
		case !textBytes[b]:
			return false
		case separatorBytes[b]:
			last = 0
		case wordBytes[b]:
			if last != 0 && (digitBytes[last] != digitBytes[b] || lowerBytes[last] && upperBytes[b]) {
				changes++
			}
			last = b
		case i > 0 && wordBytes[value[i-1]]:
			symbols++
		}
	}
	return changes > 0 && changes+symbols >= 3
}

// markPatterns marks separators, and stretches such as "abc", "321" and "xxxx".
func markPatterns(value string, plain []bool) {
	for i := range len(value) {
		plain[i] = plain[i] || separatorBytes[value[i]]
		if i < 2 || !wordBytes[value[i]] {
			continue
		}
		step := value[i] - value[i-1]
		if step == value[i-1]-value[i-2] && (step <= 1 || step == 0xff) {
			plain[i-2], plain[i-1], plain[i] = true, true, true
		}
		// As in "a1b2c3" and "010203".
		if i >= 5 && value[i]-value[i-2] == 1 && value[i-2]-value[i-4] == 1 && value[i-1]-value[i-3] <= 1 && value[i-3]-value[i-5] <= 1 {
			mark(plain[i-5 : i+1])
		}
	}
}

// markSyllables marks what could be part of a word, in the cases that words are written in.
func markSyllables(value string, plain []bool) {
	known := syllables()
	for i := range len(value) - 2 {
		a, b, c := value[i], value[i+1], value[i+2]
		cased := letterBytes[a] && lowerBytes[b] && lowerBytes[c] || upperBytes[a] && upperBytes[b] && upperBytes[c]
		if cased && known[slot(a, b, c)] {
			mark(plain[i : i+3])
		}
	}
}

func markRespelled(value string, plain []bool) {
	spelled := plainSpelling.Replace(strings.ToLower(value))
	for _, word := range respelledWords {
		for at := range occurrences(spelled, word) {
			mark(plain[at : at+len(word)])
		}
	}
}

func mark(plain []bool) {
	for i := range plain {
		plain[i] = true
	}
}

// entropy is Shannon's, in bits per byte.
func entropy(value string) float64 {
	var counts [256]int
	for i := range len(value) {
		counts[value[i]]++
	}
	var bits float64
	for _, count := range counts {
		if count > 0 {
			share := float64(count) / float64(len(value))
			bits -= share * math.Log2(share)
		}
	}
	return bits
}
