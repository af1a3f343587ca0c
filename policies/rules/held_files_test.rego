package forgegate.rules.held_files_test

import data.forgegate.rules.held_files
import data.forgegate.testing

test_holds_even_a_deletion if {
	request := testing.request({"files": [
		{"path": ".GitHub/Workflows/x.yml", "status": "deleted"},
		{"path": ".forgejo/workflows/a.yml", "status": "deleted"},
		{"path": "docs/CODEOWNERS", "status": "deleted"},
		{"path": "sub/AGENTS.md", "status": "deleted"},
		{"path": ".claude/settings.json", "status": "deleted"},
		{"path": ".mcp.json", "status": "deleted"},
		{"path": "forgegate.yaml", "status": "deleted"},
	]})
	found := held_files.hold with input as request

	testing.messages(found) == {
		"changes to .GitHub/Workflows/x.yml are reviewed by a person",
		"changes to .forgejo/workflows/a.yml are reviewed by a person",
		"changes to docs/CODEOWNERS are reviewed by a person",
		"changes to sub/AGENTS.md are reviewed by a person",
		"changes to .claude/settings.json are reviewed by a person",
		"changes to .mcp.json are reviewed by a person",
		"changes to forgegate.yaml are reviewed by a person",
	}
}

test_passes_the_rest if {
	request := testing.request({"files": [{"path": ".github/ISSUE_TEMPLATE/bug.md"}, {"path": "agents.go"}]})
	found := held_files.hold with input as request

	count(found) == 0
}

test_holds_a_file_under_another_name if {
	request := testing.request({"files": [
		{"path": "a.md", "linked_as": ["CLAUDE.md"]},
		{"path": "b.md", "imported_by": ["AGENTS.md"]},
	]})
	found := held_files.hold with input as request

	testing.messages(found) == {
		"a.md is also CLAUDE.md, whose changes are reviewed by a person",
		"AGENTS.md imports b.md, so its changes are reviewed by a person",
	}
}

test_passes_an_imported_readme if {
	request := testing.request({"files": [{"path": "README.md", "imported_by": ["AGENTS.md"]}]})
	found := held_files.hold with input as request

	count(found) == 0
}
