package forgegate.rules.rewrites_test

import data.forgegate.rules.rewrites
import data.forgegate.testing

test_allows_own_commits if {
	request := testing.request({"branch": {"change": "rewrite", "sole_writer": false}})

	count(rewrites.deny | rewrites.hold) == 0 with input as request
}

test_holds_for_anothers_commits if {
	request := testing.request({"branch": {"change": "rewrite", "others_commits": ["1a2b Fix it", "3c4d Test it"]}})
	found := rewrites.hold with input as request

	testing.messages(found) == {"this would drop or change others' commits: 1a2b Fix it; 3c4d Test it"}
}

test_refuses_where_set if {
	request := testing.request({"branch": {"change": "rewrite"}})
	found := rewrites.deny with input as request
		with data.settings.branches.rewrite_own as false

	testing.messages(found) == {"this would rewrite the history of branch work"}
}
