package secrets

import (
	"encoding/base64"
	"encoding/hex"
	"iter"
	"strings"
	"sync"
)

const (
	// Encoders break lines at this width or more: xxd at 60, base64 at 64 or 76.
	wrapWidth = 60
	// Narrower lines are joined too, unless the next is longer.
	narrowestWrap = 16
)

var (
	base64Bytes = byteSet(alphanumeric + "+/-_")
	indentBytes = byteSet(" \t")
	textBytes   = byteSet(alphanumeric + punctuation + " \t\r\n")
	padding     = byteSet("=")
	hexBytes    = byteSet(digits + "abcdefABCDEF")
	urlBytes    = byteSet(alphanumeric + "%-._~!$*+,;:@/=")
)

// A span is the place text[start:end].
type span struct{ start, end int }

// A decoder reuses its buffers, so that a clean text costs no allocation. What
// it yields is valid until the next step.
type decoder struct{ joined, decoded, narrow []byte }

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// decode yields what each stretch of base64 or hex stands for,
// if that can be shortest bytes long.
func (d *decoder) decode(text string, shortest int, yield func(span, []byte)) {
	// Text may run into the encoded part, so each alignment is tried. An error
	// from a decoder is about a last odd character; what came before is returned.
	for start, end := range runs(text, base64Bytes, shortest*4/3) {
		place := span{start, padding.skip(text, end)}
		d.decodeBase64(text[start:end], place, yield)
		// A word on the next line may have been taken for the rest of the run.
		if first := base64Bytes.skip(text, start); first < end {
			d.decodeBase64(text[start:first], place, yield)
		}
	}
	for start, end := range runs(text, hexBytes, shortest*2) {
		d.join(text[start:end])
		for skip := range 2 {
			d.decoded, _ = hex.AppendDecode(d.decoded[:0], d.joined[skip:])
			yield(span{start, end}, d.decoded)
		}
	}
}

func (d *decoder) decodeBase64(run string, place span, yield func(span, []byte)) {
	d.join(run)
	for skip := range 4 {
		d.decoded, _ = base64.RawStdEncoding.AppendDecode(d.decoded[:0], d.joined[skip:])
		yield(place, d.decoded)
	}
}

// unescape yields what each stretch with percent-encoding stands for.
func (d *decoder) unescape(text string, shortest int, yield func(span, []byte)) {
	if !strings.Contains(text, "%") {
		return
	}
	for start, end := range runs(text, urlBytes, shortest) {
		if run := text[start:end]; strings.Contains(run, "%") {
			d.decoded = appendUnescaped(d.decoded[:0], run)
			yield(span{start, end}, d.decoded)
		}
	}
}

// join puts a run on one line, in the standard base64 alphabet.
func (d *decoder) join(run string) {
	d.joined = d.joined[:0]
	for at := 0; at < len(run); {
		end := base64Bytes.skip(run, at)
		d.joined = append(d.joined, run[at:end]...)
		at = skipLineBreak(run, end)
	}
	for i, b := range d.joined {
		d.joined[i] = standardBase64[b]
	}
}

var standardBase64 = func() (table [256]byte) {
	for b := range table {
		table[b] = byte(b)
	}
	table['-'], table['_'] = '+', '/'
	return table
}()

// narrowed yields the Latin characters of each stretch of UTF-16 in either byte
// order, and where the first stands. They are the bytes between the NULs.
func (d *decoder) narrowed(text string, yield func(first int, narrow []byte)) {
	for _, toNUL := range [...]int{1, -1} {
		for at := 0; at < len(text); {
			next := strings.IndexByte(text[at:], 0)
			if next < 0 {
				break
			}
			nul := at + next
			first := nul - toNUL
			d.narrow = d.narrow[:0]
			for i := first; i >= 0 && max(i, i+toNUL) < len(text) && text[i] != 0 && text[i+toNUL] == 0; i += 2 {
				d.narrow = append(d.narrow, text[i])
			}
			if len(d.narrow) >= shortestCredential {
				yield(first, d.narrow)
			}
			at = nul + max(1, 2*len(d.narrow)-1)
		}
	}
}

// runs yields the bounds of each stretch of the alphabet that has at least the
// given length, following it over the line breaks that an encoder would put in.
func runs(text string, alphabet *bytesIn, length int) iter.Seq2[int, int] {
	stride := min(length, narrowestWrap)
	return func(yield func(int, int) bool) {
		// Every such run covers a probe, so most bytes are never looked at.
		for probe := stride - 1; probe < len(text); probe += stride {
			if !alphabet[text[probe]] {
				continue
			}
			start, end := alphabet.skipBack(text, probe), alphabet.skip(text, probe)
			for width := end - start; width >= narrowestWrap; {
				line := skipLineBreak(text, end)
				next := alphabet.skip(text, line)
				if next == line || width < wrapWidth && next-line > width {
					break
				}
				end, width = next, next-line
			}
			if end-start >= length && !yield(start, end) {
				return
			}
			probe = end
		}
	}
}

// skipLineBreak passes over a line break, plain or escaped, and the indentation after it.
func skipLineBreak(text string, at int) int {
	for _, lineBreak := range [...]string{"\n", "\r\n", "\r", `\n`, `\r\n`} {
		if strings.HasPrefix(text[at:], lineBreak) {
			return indentBytes.skip(text, at+len(lineBreak))
		}
	}
	return at
}

// appendUnescaped keeps a malformed escape, where net/url would give up on the text.
func appendUnescaped(decoded []byte, text string) []byte {
	for i := 0; i < len(text); i++ {
		if text[i] == '%' && i+2 < len(text) && hexBytes[text[i+1]] && hexBytes[text[i+2]] {
			decoded, _ = hex.AppendDecode(decoded, []byte(text[i+1:i+3]))
			i += 2
		} else {
			decoded = append(decoded, text[i])
		}
	}
	return decoded
}
