package forgegate.rules.gained_files_test

import data.forgegate.rules.gained_files
import data.forgegate.testing

test_makes_one_hold if {
	request := testing.request({"gained": {"findings": ["a is held", "b is a key"], "key": "k"}})
	found := gained_files.hold with input as request

	testing.messages(found) == {"this takes in commits that were not reviewed, in which: a is held; b is a key"}
}

test_passes_without_findings if {
	request := testing.request({})
	found := gained_files.hold with input as request

	count(found) == 0
}
