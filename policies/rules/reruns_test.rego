package forgegate.rules.reruns_test

import data.forgegate.rules.reruns
import data.forgegate.testing

_rerun(branch) := object.union(
	testing.request({"action": "rerun_checks", "branch": {"change": ""}}),
	{"branch": branch},
)

test_allows_an_own_branch if {
	request := _rerun({})

	count(reruns.deny | reruns.hold) == 0 with input as request
}

test_refuses_any_other if {
	every branch in [{"own": false, "invited": true}, {"protected": true}, {"is_default": true}, {"name": "release/1"}] {
		request := _rerun(branch)
		count(reruns.deny) == 1 with input as request
	}
}

test_holds_what_may_deploy if {
	request := _rerun({"name": "staging"})

	count(reruns.hold) == 1 with input as request
}
