package forgejo

import (
	"context"
	"net/http"
	"slices"

	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/forge/rest"
	"forgegate/services/gate/internal/forge/transport"
)

// Writes has to gather evidence, since the forge tells another's permission only to an administrator. Every writer
// can be assigned, but so can the members of a team that has no write access to the code.
func (f *backEnd) Writes(ctx context.Context, r forge.Repo, login string) (bool, error) {
	assignees, err := f.Assignees(ctx, r)
	if err != nil || !slices.Contains(assignees, login) {
		return false, err
	}
	for _, proves := range []func(context.Context, forge.Repo, string) (bool, error){f.allTeamsWrite, f.isToldToWrite, f.hasPushedLately} {
		if proven, err := proves(ctx, r, login); proven || err != nil && !transport.IsClientError(err) {
			return proven, err
		}
	}
	return false, nil
}

func writes(permission string) bool {
	return slices.Contains([]string{"write", "admin", "owner"}, permission)
}

func (f *backEnd) allTeamsWrite(ctx context.Context, r forge.Repo, _ string) (bool, error) {
	type team struct {
		Permission string
		Units      map[string]string `json:"units_map"`
	}
	var teams []team
	err := f.Call(ctx, transport.Get(r, "the list of teams", "/teams"), &teams)
	if transport.HasStatus(err, http.StatusMethodNotAllowed, "") {
		return true, nil // The owner is a person.
	}
	return err == nil && !slices.ContainsFunc(teams, func(t team) bool {
		return t.Permission != "owner" && t.Permission != "admin" && !writes(t.Units["repo.code"])
	}), err
}

func (f *backEnd) isToldToWrite(ctx context.Context, r forge.Repo, login string) (bool, error) {
	var access struct{ Permission string }
	err := f.Call(ctx, transport.Get(r, "the permission of "+login, "/collaborators/"+transport.Escape(login)+"/permission"), &access)
	return writes(access.Permission), err
}

// activityPages is how far back hasPushedLately looks.
const activityPages = 5

func (f *backEnd) hasPushedLately(ctx context.Context, r forge.Repo, login string) (bool, error) {
	type activity struct {
		Kind string    `json:"op_type"`
		User rest.User `json:"act_user"`
	}
	for number := 1; number <= activityPages; number++ {
		page, err := transport.ListPage[activity](ctx, f.Client, transport.Get(r, "the repository's activity", "/activities/feeds"), number)
		if pushed := slices.Contains(page.Items, activity{"commit_repo", rest.User{Login: login}}); pushed || len(page.Items) == 0 {
			return pushed, err
		}
	}
	return false, nil
}
