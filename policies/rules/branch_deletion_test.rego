package forgegate.rules.branch_deletion_test

import data.forgegate.rules.branch_deletion
import data.forgegate.testing

test_refuses_anothers_despite_a_clearance if {
	request := testing.request({"branch": {"change": "delete", "own": false, "cleared": true}})
	found := branch_deletion.deny with input as request

	testing.messages(found) == {"branch work was not made by this caller"}
}

test_allows_an_own_branch if {
	request := testing.request({"branch": {"change": "delete"}})
	found := branch_deletion.deny with input as request

	count(found) == 0
}

test_holds_when_others_have_written if {
	shared := testing.request({"branch": {"change": "delete", "others_commits": ["1a2b Fix it"]}})
	count(branch_deletion.hold) == 1 with input as shared

	alone := testing.request({"branch": {"change": "delete"}})
	count(branch_deletion.hold) == 0 with input as alone
}
