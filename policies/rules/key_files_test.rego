package forgegate.rules.key_files_test

import data.forgegate.rules.key_files
import data.forgegate.testing

test_refuses_keys if {
	request := testing.request({"files": [
		{"path": ".env"},
		{"path": "app/.ENV.local"},
		{"path": "tls/site.pem"},
		{"path": "id_ed25519"},
	]})
	found := key_files.deny with input as request

	testing.messages(found) == {
		".env is a key or environment file",
		"app/.ENV.local is a key or environment file",
		"tls/site.pem is a key or environment file",
		"id_ed25519 is a key or environment file",
	}
}

test_allows_templates_and_public_keys if {
	request := testing.request({"files": [
		{"path": ".env.example"},
		{"path": "a/.env.local.sample"},
		{"path": "id_rsa.pub"},
		{"path": "env.go"},
	]})
	found := key_files.deny with input as request

	count(found) == 0
}

test_allows_deleting if {
	request := testing.request({"files": [{"path": ".env", "status": "deleted"}]})
	found := key_files.deny with input as request

	count(found) == 0
}

test_passes_certificates_and_moves if {
	request := testing.request({"files": [
		{"path": "ca.pem", "certificates_only": true},
		{"path": "b/.env", "unchanged_from": "a/.env"},
	]})
	found := key_files.deny with input as request

	count(found) == 0
}

test_refuses_a_move_that_makes_a_key_file if {
	request := testing.request({"files": [{"path": ".env", "unchanged_from": ".env.example"}]})
	found := key_files.deny with input as request

	testing.messages(found) == {".env is a key or environment file"}
}
