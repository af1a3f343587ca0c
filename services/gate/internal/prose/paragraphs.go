package prose

// Paragraphs joins two texts with a blank line, unless the first is empty.
func Paragraphs(first, second string) string {
	if first == "" {
		return second
	}
	return first + "\n\n" + second
}
