package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"time"
)

// gitSection times stock git through the gate, and straight to the forge.
func gitSection(b *bench) {
	f := b.startGitea()
	c := b.publish(f, repoName, newFiles(100, taskFileSize))
	g := b.newGate(f.forge).serve()
	head := must(c.run("rev-parse", "main"))
	t := newTable("Stock git, on real Gitea",
		"Work", "Through the gate", "Directly", "Ratio", "Gate's CPU", "Forge requests", "Gate's peak memory", "With its git processes")
	defer t.print()
	both := func(r row, way func(to remote) trial) {
		if !b.wants(r.name) {
			return
		}
		gated, direct := way(g.remote(repo)), way(f.remote(repo))
		gated.name, gated.server, gated.forge, direct.name = "forgegate", g.process, &f.requests, "directly"
		peak := g.watch()
		got := b.compare(r, gated, direct)
		t.add(r.name, got[0].time(), got[1].time(), ratio(got[0].times, got[1].times),
			got[0].cpuPerCall(), got[0].requestsPerCall(), size(got[0].peak), size(peak()))
	}
	var branch string // Of the trial whose turn it is.
	pushing := func(files func() map[string]string) func(remote) trial {
		return func(to remote) trial {
			return trial{
				before: func() error { branch = unique("fix/zone"); return c.commit(branch, files()) },
				call: func(context.Context, int) error {
					_, err := output(to.git(c.dir, "push", "--force", to.url, branch))
					return err
				},
				after: func() error {
					var text string
					err := f.call(http.MethodGet, repo+"/git/refs/heads/"+branch, nil, &text)
					return errors.Join(expect(text, err, must(c.run("rev-parse", branch))), f.drop(branch))
				},
			}
		}
	}
	text := func(files, bytes int) func(remote) trial {
		return pushing(func() map[string]string { return newFiles(files, bytes) })
	}
	must(output(g.remote(repo).git(b.folder(), "clone", g.remote(repo).url, ".")))

	both(row{name: "clone, 100 files"}, func(from remote) trial {
		var into clone
		return trial{
			before: func() error { into = clone{b.folder()}; return nil },
			call: func(context.Context, int) error {
				_, err := output(from.git(into.dir, "clone", from.url, "."))
				return err
			},
			after: func() error { got, err := into.run("rev-parse", "HEAD"); return expect(got, err, head) },
		}
	})
	both(row{name: "fetch, nothing new"}, func(from remote) trial {
		return trial{call: func(context.Context, int) error {
			got, err := output(from.git(c.dir, "fetch", from.url, "main"))
			return expect(got, err)
		}}
	})
	both(row{name: "push, 10 files"}, text(10, taskFileSize))
	both(row{name: "push, an amended commit"}, func(to remote) trial {
		amending := text(10, taskFileSize)(to)
		commit, push := amending.before, amending.call
		amending.before = func() error {
			if err := cmp.Or(commit(), push(context.Background(), 0)); err != nil {
				return err
			}
			amended, err := c.run("commit-tree", branch+"^{tree}", "-p", "main", "-m", unique("Reworded"))
			if err == nil {
				_, err = c.run("branch", "--force", branch, amended)
			}
			return err
		}
		return amending
	})
	both(row{name: "push, 1,000 files", rounds: 3, cold: true}, text(1000, taskFileSize))
	both(row{name: "push, 4 MB of text", rounds: 3, cold: true}, text(4, 1e6))
	both(row{name: "push, 32 MB of text", rounds: 1, cold: true}, text(32, 1e6))
	both(row{name: "push, 200 MB", rounds: 1, cold: true}, pushing(func() map[string]string {
		files, noise := newFiles(2, largeFile), make([]byte, 200e6-2*largeFile)
		rand.Read(noise)
		files["assets/model.bin"] = string(noise)
		return files
	}))
}

// watch samples the memory of the process and its children, until peak is called.
func (p *process) watch() (peak func() int64) {
	highest := make(chan int64)
	go func() {
		var most int64
		for {
			select {
			case highest <- most:
				return
			case <-time.After(25 * time.Millisecond):
			}
			var now int64
			for _, member := range p.family() {
				now += member.memory("VmRSS")
			}
			most = max(most, now)
		}
	}()
	return func() int64 { return <-highest }
}
