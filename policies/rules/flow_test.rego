package forgegate.rules.flow_test

import data.forgegate.rules.flow
import data.forgegate.testing

test_holds_within_the_hours if {
	request := testing.request({
		"repo": {"visibility": "unknown"},
		"history": {"private_reads": [{"repo": "acme/hr", "at": "2026-06-01T04:00:01Z"}]},
	})
	found := flow.hold with input as request

	testing.messages(found) == {"this caller has read the private repository acme/hr, and acme/app may be public"}
}

test_ends_after_them if {
	request := testing.request({
		"repo": {"visibility": "unknown"},
		"history": {"private_reads": [{"repo": "acme/hr", "at": "2026-06-01T04:00:00Z"}]},
	})
	found := flow.hold with input as request

	count(found) == 0
}

test_passes_a_private_target if {
	request := testing.request({
		"repo": {"visibility": "private"},
		"history": {"private_reads": [{"repo": "acme/hr", "at": "2026-06-01T04:00:01Z"}]},
	})
	found := flow.hold with input as request

	count(found) == 0
}

test_passes_the_same_repository if {
	request := testing.request({
		"repo": {"visibility": "unknown"},
		"history": {"private_reads": [{"repo": "acme/hr", "at": "2026-06-01T04:00:01Z", "same_repo": true}]},
	})
	found := flow.hold with input as request

	count(found) == 0
}

test_a_clearance_lifts_it if {
	request := testing.request({
		"repo": {"visibility": "unknown"},
		"history": {"private_reads": [{"repo": "acme/hr", "at": "2026-06-01T04:00:01Z", "cleared": true}]},
	})
	found := flow.hold with input as request

	count(found) == 0
}

test_passes_work_made_outside if {
	request := testing.request({
		"repo": {"visibility": "unknown"},
		"history": {"private_reads": [{"repo": "acme/hr", "at": "2026-06-01T04:00:01Z"}]},
		"mode": "check",
	})
	found := flow.hold with input as request

	count(found) == 0
}
