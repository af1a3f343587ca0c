package secrets

import "strings"

var headingBytes = byteSet(alphanumeric + " _-\",;\t")

// A table is what the first line of a CSV file says about the next.
type table struct {
	separator string
	hints     []hint // by column
}

// columnValues finds random-looking values under a heading such as "password" in CSV.
func columnValues(text string) []match {
	var found []match
	var current table
	at := 0
	for line := range strings.Lines(text) {
		row := strings.TrimRight(line, "\r\n")
		if current.hints == nil || strings.Count(row, current.separator) < len(current.hints)-1 {
			current = tableUnder(strings.TrimPrefix(row, "\ufeff"))
		} else {
			found = current.appendValues(found, row, at)
		}
		at += len(line)
	}
	return found
}

// tableUnder returns no table unless the line is a list of headings, one of which names a secret.
func tableUnder(line string) table {
	if line == "" || !letterBytes[line[0]] && line[0] != '"' || headingBytes.skip(line, 0) < len(line) {
		return table{}
	}
	first := strings.IndexAny(line, ",;\t")
	if first < 0 || strings.Contains(line, ", ") || strings.HasSuffix(line, line[first:first+1]) {
		return table{} // prose or code
	}
	t, telling := table{separator: line[first : first+1]}, false
	for heading := range strings.SplitSeq(line, t.separator) {
		heading = strings.Trim(heading, `"`)
		h := hintOf(heading, span{0, len(heading)})
		t.hints, telling = append(t.hints, h), telling || h > weakHint
	}
	if !telling {
		return table{}
	}
	return t
}

// appendValues appends the secrets in a row that starts at the given place.
func (t table) appendValues(found []match, row string, at int) []match {
	for _, h := range t.hints {
		end := t.separator
		if strings.HasPrefix(row, `"`) { // a separator between quotes ends no cell
			end = `"` + end
		}
		cell, rest, _ := strings.Cut(row, end)
		value := strings.Trim(cell, `"`)
		if h > weakHint && len(value) >= shortestValue[h] && visibleBytes.skip(value, 0) == len(value) && looksRandom(value) {
			start := at + strings.Index(cell, value)
			found = append(found, match{span: span{start, start + len(value)}, kind: genericKind, value: value, certainty: byContext})
		}
		row, at = rest, at+len(cell)+len(end)
	}
	return found
}
