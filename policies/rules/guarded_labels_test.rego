package forgegate.rules.guarded_labels_test

import data.forgegate.rules.guarded_labels
import data.forgegate.testing

test_refuses_triggers if {
	request := testing.request({"labels": ["LGTM", "safe to test", "bug"]})
	found := guarded_labels.deny with input as request

	testing.messages(found) == {
		"label \"LGTM\" is set only by people",
		"label \"safe to test\" is set only by people",
	}
}

test_keeps_blockers if {
	request := testing.request({"removed_labels": ["do-not-merge/hold", "lgtm"]})
	found := guarded_labels.deny with input as request

	testing.messages(found) == {"label \"do-not-merge/hold\" is removed only by people"}
}

test_passes_a_reviewed_pull_request if {
	request := testing.request({"mode": "check", "action": "create_pull_request", "labels": ["approved"]})
	found := guarded_labels.deny with input as request

	count(found) == 0
}
