# METADATA
# description: Helps the tests of rules.
package forgegate.testing

# METADATA
# description: |
#   A whole input with the given fields. Unless they say otherwise, the agent claude
#   commits to its own branch `work` of the private repository acme/app.
request(fields) := forgegate.complete_input(object.union(_usual, fields))

_usual := {
	"action": "commit_files",
	"write": true,
	"mode": "live",
	"via": "mcp",
	"caller": {"id": "test", "kind": "agent", "name": "claude", "agent": "claude"},
	"repo": {"owner": "acme", "name": "app", "full_name": "acme/app", "visibility": "private", "default_branch": "main"},
	"branch": {"name": "work", "change": "update", "own": true, "sole_writer": true},
	"now": "2026-06-01T12:00:00Z",
}

# METADATA
# description: The messages of a set of violations.
messages(violations) := {violation.message | some violation in violations}
