package facts

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/gitcache"
	"forgegate/services/gate/internal/policy"
	"forgegate/services/gate/internal/store"
)

// Call says who asks for what, and by which route.
type Call struct {
	Caller *pb.Caller
	// Token is nil when the gate itself acts for the caller.
	Token *store.Token
	// Action, Via and Mode are those of the policy's input.
	Action, Via, Mode string
	// Gateway and Trace are for the audit log.
	Gateway, Trace string
	// Operation is the id of a write that may reach the forge.
	Operation string
	// Approved is set while an approved write is performed.
	Approved *store.HeldWrite
}

// ByPerson reports whether a person has approved the write. One that was held may also go on because no rule holds it any more.
func (c Call) ByPerson() bool {
	return c.Approved != nil && c.Approved.Approval.GetDecidedBy() != store.ByPolicy
}

// Reconsiders reports whether the write is a pending hold, which goes on only if no rule holds it any more.
func (c Call) Reconsiders() bool {
	return c.Approved != nil && c.Approved.Approval.GetState() == store.Pending
}

// NewID returns 20 letters and digits that sort by time, so that indexes grow at their end.
func NewID() string {
	return fmt.Sprintf("o%09s%s", strconv.FormatInt(time.Now().UnixMilli(), 36), strings.ToLower(rand.Text()[:10]))
}

// Reader is the part of a forge that changes nothing.
type Reader interface {
	forge.Reader
	forge.Finder
	Diagnose(ctx context.Context, r forge.Repo) []*pb.Finding
}

// World is what one call can see. It can change neither a forge nor the store, and its
// fields never change: As, In and Refresh return another world.
type World struct {
	Call Call
	// Rules are the caller's, for the repository if there is one.
	Rules *policy.Rules

	// The next four are set in a repository. Repo has the caller's credential, and Name is how callers write it.
	Forge Reader
	Repo  forge.Repo
	Key   store.RepoKey
	Name  string

	sources *Sources
	// policy stays the same for the whole call, whatever is reloaded meanwhile.
	policy *policy.Policy
	host   *Forge
	// details is nil until Refresh, and if the credential may not read them.
	details *pb.Repo
	// privateReads is nil until RefreshForWrite.
	privateReads []*pb.PrivateRead
	view         *gitcache.View
}

// As returns the same place for another call by the same caller id.
func (w *World) As(call Call) *World {
	other := *w
	other.Call, other.view = call, nil
	if call.Caller != w.Call.Caller {
		other.Rules = w.policy.For(call.Caller, w.RepoFacts())
	}
	return &other
}

// Doing returns the same call, to be judged as another action.
func (w *World) Doing(action string) *World {
	call := w.Call
	call.Action = action
	return w.As(call)
}

// About returns the same call, to be filed in the audit log under a repository that it does not enter.
func (w *World) About(repo *World) *World {
	filed := w.As(w.Call)
	filed.Name = repo.Name
	return filed
}

// Refresh returns a world that knows the repository's visibility, and has yet to look at its branches.
func (w *World) Refresh(ctx context.Context) (fresh *World, err error) {
	fresh = w.As(w.Call)
	if w.host != nil {
		fresh.details, err = w.lookUpRepo(ctx)
	}
	return fresh, err
}

// View confirms the caller's access with the forge, and returns the repository's branches
// and objects. All uses share the first view, until Close. It is for one goroutine.
func (w *World) View(ctx context.Context) (*gitcache.View, error) {
	if w.view != nil {
		return w.view, nil
	}
	remote, err := w.host.Remote(ctx, w.Repo)
	if err != nil {
		return nil, err
	}
	if w.view, err = w.sources.Git.View(ctx, w.cacheFolder(), remote); err != nil {
		return nil, err
	}
	w.view.Credentials = func(text string) [][2]int { return w.exposedIn(ctx, text) }
	return w.view, nil
}

// Author names the agent, with the address of the account that it writes as: deployments and rulesets check that.
func (w *World) Author(ctx context.Context) (author gitcache.Author, err error) {
	author.Name = w.Call.Caller.GetAgent()
	if w.Repo.As == "" {
		author.Email = w.sources.Git.Address()
	}
	if author.Email == "" {
		author.Email, err = w.host.Address(ctx, w.Repo)
	}
	author.Email = cmp.Or(author.Email, author.Name+NoAddress)
	return author, err
}

// Login returns the account that the caller writes as, or "" if the forge does not tell, as it does not an App.
func (w *World) Login(ctx context.Context) (string, error) {
	account, err := w.host.Account(ctx, w.Repo.As)
	if fault.MayPass(err) {
		return "", err
	}
	return account.Login, nil
}

// NoAddress ends the address of an author whose forge tells none.
const NoAddress = "@forgegate.invalid"

// Close releases the view, if there is one.
func (w *World) Close() {
	if w.view != nil {
		w.view.Close()
		w.view = nil
	}
}

// LockBranch waits for this gate's other writers of a branch, which is faster than racing them.
func (w *World) LockBranch(ctx context.Context, branch string) (unlock func(), err error) {
	return w.sources.Git.LockBranch(ctx, w.cacheFolder(), branch)
}

func (w *World) cacheFolder() string {
	return w.host.Name + "-" + store.SHA256([]byte(w.host.WebURL()))[:12] + "/" + w.Repo.String()
}

// Input returns the facts that every call has.
func (w *World) Input() *pb.Input {
	return &pb.Input{Action: w.Call.Action, Via: w.Call.Via, Mode: w.Call.Mode, Caller: w.Call.Caller, Repo: w.RepoFacts(), Now: timestamppb.New(w.Now())}
}

// RepoFacts returns what is known of the repository so far, or nil outside one.
func (w *World) RepoFacts() *pb.RepoFacts {
	if w.host == nil {
		return nil
	}
	facts := &pb.RepoFacts{
		Forge: w.host.Name, Owner: w.Repo.Owner, Name: w.Repo.Name, FullName: w.Repo.String(),
		Visibility: "unknown", DefaultBranch: w.details.GetDefaultBranch(),
	}
	if w.public() {
		facts.Visibility = "public"
	} else if w.details != nil {
		facts.Visibility = "private"
	}
	if w.view != nil {
		facts.DefaultBranch = w.view.DefaultBranch()
	}
	return facts
}

func (w *World) public() bool { return w.details != nil && !w.details.GetPrivate() }

// ForgeName is the name in the config of the repository's forge.
func (w *World) ForgeName() string { return w.host.Name }

// Now is the gate's clock.
func (w *World) Now() time.Time { return w.sources.Now() }

// Revision is that of the policy which judges the call.
func (w *World) Revision() string { return w.policy.Revision() }

// ConsoleURL returns the address of a page of the console. It signs nobody in.
func (w *World) ConsoleURL(path string) string { return w.sources.PublicURL + path }
