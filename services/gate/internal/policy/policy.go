package policy

import (
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"forgegate/policies"
	pb "forgegate/proto/forgegate/v1"
)

// defaultsName is how messages name the first layer.
const defaultsName = "built-in defaults.yaml"

// Policy is one revision of the rules and settings. It never changes.
type Policy struct {
	source   Source
	files    folder
	revision string
	root     *realm
	// teams has the realm of each folder in teams/, by the team's name in lower case.
	teams     map[string]*realm
	retention Retention
}

// Retention says how long closed things are kept. Zero is for ever.
type Retention struct{ Audit, Approvals, Handoffs time.Duration }

// realm is the root of a policy, or a team's folder on top of it.
type realm struct {
	source  Source
	program *program
	layers  []*layer
	// evaluators caches a *evaluator for each set of layers that has matched.
	evaluators sync.Map
}

// Load reads a policy once. The error for a broken one names the file and line.
func Load(source Source) (*Policy, error) {
	files, err := readFolder(source.Dir)
	if err != nil {
		return nil, err
	}
	return build(source, files)
}

func build(source Source, files folder) (*Policy, error) {
	p := &Policy{source: source, files: files, teams: map[string]*realm{}}
	base, err := baseLayers(source)
	if err != nil {
		return nil, err
	}
	if p.root, err = p.extend(&realm{layers: base}, ""); err != nil {
		return nil, err
	}
	if source.ReposImplied {
		own := slices.DeleteFunc(slices.Clone(p.root.layers), func(l *layer) bool { return l.file == reposFlag })
		if slices.ContainsFunc(own, (*layer).namesRepos) {
			p.root.layers = own
		}
	}
	for _, team := range files.teams() {
		if p.teams[fold(team)] != nil {
			return nil, fmt.Errorf("%s: another team's folder differs only in letter case: join the two", p.path("teams/"+team))
		}
		if p.teams[fold(team)], err = p.extend(p.root, team); err != nil {
			return nil, err
		}
	}
	days := func(count int) time.Duration { return time.Duration(count) * 24 * time.Hour }
	keep := p.root.evaluatorFor(nil, nil).settings.Retention
	p.retention = Retention{days(keep.Audit), days(keep.Approvals), days(keep.Handoffs)}
	flags := fmt.Appendf(nil, "%q %q %t %t", source.Preset, source.Repos, source.ReposImplied, source.ReadOnly)
	p.revision = folder{"built-in": []byte(builtInDigest()), "flags": flags, "folder": []byte(files.digest())}.digest()[:12]
	return p, nil
}

// reposFlag names the layer that Source.Repos makes.
const reposFlag = "--repos"

// baseLayers returns what lies under the folder's settings.
func baseLayers(source Source) ([]*layer, error) {
	layers, err := parseLayers(defaultsName, builtIn("defaults.yaml"))
	if err != nil {
		return nil, err
	}
	if source.Preset != "" {
		if !slices.Contains(Presets(), source.Preset) {
			return nil, fmt.Errorf("there is no preset %q: use %s", source.Preset, strings.Join(Presets(), " or "))
		}
		name := "presets/" + source.Preset + ".yaml"
		preset, err := parseLayers("built-in "+name, builtIn(name))
		if err != nil {
			return nil, err
		}
		layers = append(layers, preset...)
	}
	if err := CheckRepos(source.Repos); err != nil {
		return nil, fmt.Errorf("--repos %w", err)
	}
	if len(source.Repos) > 0 {
		layers = append(layers, &layer{file: reposFlag, values: map[string]any{"repos": valuesOf(source.Repos)}})
	}
	return layers, nil
}

// extend puts the files of the root, or of one team, on top of a realm.
func (p *Policy) extend(under *realm, team string) (*realm, error) {
	name := settingsFile
	if team != "" {
		name = path.Join("teams", team, settingsFile)
	}
	layers, err := parseLayers(p.path(name), p.files[name])
	if err != nil {
		return nil, err
	}
	if team != "" && layers[0].values["retention"] != nil {
		return nil, fmt.Errorf("%s: retention holds for the whole gate: move it to the root %s", layers[0].origin("retention"), settingsFile)
	}
	program, err := p.compile(under.program, team)
	if err == nil {
		err = checkAskable(layers, program)
	}
	if err != nil {
		return nil, err
	}
	return &realm{source: p.source, program: program, layers: slices.Concat(under.layers, layers)}, nil
}

// path returns a file's name as its author would open it.
func (p *Policy) path(name string) string { return filepath.Join(p.source.Dir, name) }

// Presets returns the names of the built-in presets.
func Presets() []string {
	names, _ := fs.Glob(policies.Files, "presets/*.yaml")
	for i, name := range names {
		names[i] = strings.TrimSuffix(path.Base(name), ".yaml")
	}
	return names
}

var builtInDigest = sync.OnceValue(func() string {
	files := folder{}
	for _, pattern := range []string{"*.yaml", "presets/*", "lib/*", "rules/*"} {
		names, _ := fs.Glob(policies.Files, pattern)
		for _, name := range slices.DeleteFunc(names, isTest) {
			files[name] = builtIn(name)
		}
	}
	return files.digest()
})

// Revision names the content of the policy, the built-in part and the flags included.
func (p *Policy) Revision() string { return p.revision }

// Retention returns the `retention` settings.
func (p *Policy) Retention() Retention { return p.retention }

// NamesRepos reports whether anybody has a repository in scope.
func (p *Policy) NamesRepos() bool {
	return slices.ContainsFunc(p.root.layers, (*layer).namesRepos)
}

// For returns the rules for a caller in a repository, which is nil or empty for calls without one.
func (p *Policy) For(caller *pb.Caller, repo *pb.RepoFacts) *Rules {
	r := &Rules{caller: caller, repo: repo, evaluators: []*evaluator{p.root.evaluatorFor(caller, repo)}}
	if team := p.teams[fold(caller.GetTeam())]; team != nil {
		r.evaluators = append(r.evaluators, team.evaluatorFor(caller, repo))
	}
	return r
}

func (r *realm) evaluatorFor(caller *pb.Caller, repo *pb.RepoFacts) *evaluator {
	return r.evaluatorWhere(caller, func(l *layer) bool { return l.when.repo.matchRepo(repo) })
}

// evaluatorWhere layers what matches the caller. Of the overrides that name repositories, it takes those that inRepo picks.
func (r *realm) evaluatorWhere(caller *pb.Caller, inRepo func(*layer) bool) *evaluator {
	matched := make([]byte, len(r.layers))
	for i, l := range r.layers {
		if l.when == nil || l.when.matchesCaller(caller) && (l.when.repo == nil || inRepo(l)) {
			matched[i] = 1
		}
	}
	cached, ok := r.evaluators.Load(string(matched))
	if !ok {
		var layers []*layer
		for i, l := range r.layers {
			if matched[i] == 1 {
				layers = append(layers, l)
			}
		}
		cached, _ = r.evaluators.LoadOrStore(string(matched), newEvaluator(r, merge(layers)))
	}
	return cached.(*evaluator)
}
