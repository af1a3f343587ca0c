package forgegate.rules.secrets_test

import data.forgegate.rules.secrets
import data.forgegate.testing

test_refuses_a_secret if {
	request := testing.request({"secrets": [{"kind": "github-pat", "place": "body", "fingerprint": "ab12"}]})
	found := secrets.deny with input as request

	testing.messages(found) == {"a secret (github-pat) is in body"}
}

test_allows_a_fingerprint if {
	request := testing.request({"secrets": [{"kind": "github-pat", "place": "body", "fingerprint": "ab12"}]})
	found := secrets.deny with input as request
		with data.settings.secrets.allow as ["ab12"]

	count(found) == 0
}

test_allows_a_path if {
	request := testing.request({"secrets": [{
		"kind": "github-pat",
		"place": "body",
		"fingerprint": "ab12",
		"path": "testdata/a",
	}]})
	found := secrets.deny with input as request
		with data.settings.secrets.allow as ["testdata/**"]

	count(found) == 0
}

test_a_path_allows_no_text if {
	request := testing.request({"secrets": [{"kind": "github-pat", "place": "body", "fingerprint": "ab12"}]})
	found := secrets.deny with input as request
		with data.settings.secrets.allow as ["**"]

	testing.messages(found) == {"a secret (github-pat) is in body"}
}

test_never_allows_the_gates_own if {
	request := testing.request({"secrets": [{
		"kind": "forgegate-credential",
		"place": "body",
		"fingerprint": "ab12",
		"path": "a",
	}]})
	found := secrets.deny with input as request
		with data.settings.secrets.allow as ["ab12", "**"]

	testing.messages(found) == {"a secret (forgegate-credential) is in body"}
}

test_a_file_named_after_a_fingerprint_is_not_allowed if {
	request := testing.request({"secrets": [{"kind": "jwt", "path": "49bc6a95f86ffb1d", "fingerprint": "0"}]})
	found := secrets.deny with input as request with data.settings.secrets.allow as ["49bc6a95f86ffb1d"]

	count(found) == 1
}

test_passes_what_the_default_branch_has if {
	request := testing.request({"secrets": [{"kind": "generic-api-key", "path": "a.py", "known": true}]})
	found := secrets.deny with input as request

	count(found) == 0
}
