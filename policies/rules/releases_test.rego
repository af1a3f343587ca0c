package forgegate.rules.releases_test

import data.forgegate.rules.releases
import data.forgegate.testing

test_holds_an_unmerged_commit if {
	request := testing.request({"action": "create_release", "tag": "v1", "unreviewed": true})
	found := releases.hold with input as request

	testing.messages(found) == {"release v1 is of a commit that no default or protected branch has"}
}

test_passes_a_merged_one if {
	request := testing.request({"action": "create_release", "tag": "v1"})
	found := releases.hold with input as request

	count(found) == 0
}
