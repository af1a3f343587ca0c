package forgegate.rules.new_history_test

import data.forgegate.rules.new_history
import data.forgegate.testing

test_holds_a_root_commit if {
	request := testing.request({"repo": {"visibility": "public"}, "commits": [{"root": true}]})
	found := new_history.hold with input as request

	testing.messages(found) == {"this brings a history that acme/app lacks, perhaps a private repository's"}
}

test_passes_in_a_private_repository if {
	request := testing.request({"commits": [{"root": true}]})
	found := new_history.hold with input as request

	count(found) == 0
}

test_passes_other_commits if {
	request := testing.request({"repo": {"visibility": "public"}, "commits": [{"message": "Fix"}]})
	found := new_history.hold with input as request

	count(found) == 0
}
