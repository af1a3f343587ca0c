package practice

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"forgegate/proto/pktline"
)

// A Ruleset binds everyone.
type Ruleset struct {
	// Branches is a pattern. Without one, the rules are for all branches, as an organisation may have it.
	Branches string
	// Rules are GitHub's types. The forge enforces creation, update, deletion, non_fast_forward, pull_request and merge_queue.
	Rules []string
	// AuthorSuffix is how the address of a commit's author must end.
	AuthorSuffix string
}

const authorRule = "commit_author_email_pattern"

func (r *Repository) rulesets(branch string) []Ruleset {
	return where(r.seed.Rulesets, func(set Ruleset) bool { return set.Branches == "" || matchesAny([]string{set.Branches}, branch) })
}

func (r *Repository) rules(branch string) (types []string) {
	for _, set := range r.rulesets(branch) {
		if types = append(types, set.Rules...); set.AuthorSuffix != "" {
			types = append(types, authorRule)
		}
	}
	return types
}

// listRules answers for a branch whether or not it exists.
func (c *call) listRules() answer {
	return ok(page(c, c.repo.rules(c.value("ref")), func(rule string) object {
		o := object{"type": rule, "ruleset_id": c.repo.id, "ruleset_source_type": "Organization", "ruleset_source": c.repo.seed.Owner}
		for _, set := range c.repo.rulesets(c.value("ref")) {
			if rule == authorRule && set.AuthorSuffix != "" {
				o["parameters"] = object{"operator": "ends_with", "pattern": set.AuthorSuffix}
			}
		}
		return o
	}))
}

// A rejection is what GitHub prints, and the reason that it gives for the ref.
type rejection struct{ message, reason string }

func violation(text string) *rejection {
	return &rejection{"error: GH013: Repository rule violations found.\n\n- " + text + "\n", "push declined due to repository rule violations"}
}

// screens reports whether a push with the token needs screenPush.
func (r *Repository) screens(token *Token) bool {
	return r.seed.Rulesets != nil || r.seed.PushProtection != nil || !token.may(r, "workflows=write")
}

// screenPush returns the answer that rejects a push of one branch, or "" if git may take it.
func (r *Repository) screenPush(token *Token, request []byte) (report string, err error) {
	var command []string
	pack := bytes.NewReader(request)
	if err := pktline.Section(pack, func(line string) error {
		line, _, _ = strings.Cut(line, "\x00")
		command = strings.Fields(line)
		return nil
	}); err != nil || len(command) != 3 {
		return "", err
	}
	if pack.Len() > 0 { // Objects that no ref reaches do no harm.
		if _, err := git(r.dir, pack, "index-pack", "--stdin", "--fix-thin"); err != nil {
			return "", err
		}
	}
	defer r.lock()()
	from, to, ref := strings.Trim(command[0], "0") != "", strings.Trim(command[1], "0") != "", command[2]
	branch, isBranch := strings.CutPrefix(ref, "refs/heads/")
	var found *rejection
	if isBranch {
		found = r.screenMove(branch, from, to, command[1])
	}
	if found == nil && to {
		if found, err = r.screenCommits(token, branch, command[1]); err != nil {
			return "", err
		}
	}
	if found == nil {
		return "", nil
	}
	status := pktline.Line("unpack ok\n") + pktline.Line("ng "+ref+" "+found.reason+"\n") + pktline.Flush
	return pktline.Line(pktline.BandMessage+found.message) + pktline.Line(pktline.BandData+status) + pktline.Flush, nil
}

func (r *Repository) screenMove(branch string, exists, stays bool, tip string) *rejection {
	has := func(rule string) bool { return slices.Contains(r.rules(branch), rule) }
	switch {
	case !exists && has("creation"):
		return violation("Cannot create ref due to creations being restricted.")
	case !stays && has("deletion"):
		return violation("Cannot delete this branch")
	case !exists || !stays:
		return nil
	case has("update") || has("pull_request") || has("merge_queue"):
		return violation("Cannot update this protected ref.")
	}
	if _, err := r.git("merge-base", "--is-ancestor", r.head(branch), tip); err != nil && has("non_fast_forward") {
		return violation("Cannot force-push to this branch")
	}
	return nil
}

// screenCommits looks at the commits that no branch has yet.
func (r *Repository) screenCommits(token *Token, branch, tip string) (*rejection, error) {
	log := func(args ...string) (string, error) {
		return r.git(slices.Concat([]string{"log", tip, "--not", "--branches"}, args)...)
	}
	authors, authorsErr := log("--format=%ae")
	patch, patchErr := log("--format=", "--patch")
	workflows, err := log("--format=", "--name-only", "--", ".github/workflows")
	if err := cmp.Or(authorsErr, patchErr, err); err != nil {
		return nil, err
	}
	for _, set := range r.rulesets(branch) {
		if slices.ContainsFunc(strings.Fields(authors), func(address string) bool { return !strings.HasSuffix(address, set.AuthorSuffix) }) {
			return violation("Commit author email address must end with a matching pattern: " + set.AuthorSuffix), nil
		}
	}
	if slices.ContainsFunc(r.seed.PushProtection, func(secret string) bool { return strings.Contains(patch, secret) }) {
		return violation("GITHUB PUSH PROTECTION\n\n    - Push cannot contain secrets"), nil
	}
	if path, _, _ := strings.Cut(strings.TrimSpace(workflows), "\n"); path != "" && !token.may(r, "workflows=write") {
		who, what := "a Personal Access Token", "`workflow` scope"
		if token.kind == installation {
			who, what = "a GitHub App", "`workflows` permission"
		}
		return &rejection{reason: fmt.Sprintf("refusing to allow %s to create or update workflow `%s` without %s", who, path, what)}, nil
	}
	return nil, nil
}
