package forgegate.rules.cut_off_test

import data.forgegate.rules.cut_off
import data.forgegate.testing

test_refuses_a_shrunken_whole_file if {
	request := testing.request({"files": [{"path": "a.go", "whole": true, "old_lines": 600, "lines": 80}]})
	found := cut_off.deny with input as request

	testing.messages(found) == {"a.go looks cut off: 600 lines would become 80"}
}

test_allows_the_same_by_edits if {
	request := testing.request({"files": [{"path": "a.go", "old_lines": 600, "lines": 80}]})
	found := cut_off.deny with input as request

	count(found) == 0
}

test_allows_a_short_file_to_shrink if {
	request := testing.request({"files": [{"path": "a.go", "whole": true, "old_lines": 20, "lines": 1}]})
	found := cut_off.deny with input as request

	count(found) == 0
}

test_refuses_a_placeholder if {
	request := testing.request({"files": [{
		"path": "a.go",
		"whole": true,
		"old_lines": 9,
		"matches": ["rest_unchanged"],
	}]})
	found := cut_off.deny with input as request

	testing.messages(found) == {"a.go has a placeholder in place of unchanged text"}
}

test_judges_a_moved_file_by_its_source if {
	request := testing.request({"files": [
		{"path": "a.go", "status": "deleted", "old_lines": 600},
		{"path": "b.go", "status": "added", "moved_from": "a.go", "whole": true, "lines": 80},
	]})
	found := cut_off.deny with input as request

	testing.messages(found) == {"b.go looks cut off: 600 lines would become 80"}
}

test_passes_a_file_shortened_on_purpose if {
	request := testing.request({"files": [{"path": "a.go", "whole": true, "old_lines": 300, "lines": 9, "shorten": true}]})
	found := cut_off.deny with input as request

	count(found) == 0
}
