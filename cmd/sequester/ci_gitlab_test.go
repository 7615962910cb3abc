//go:build interop

package main

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// gitlabJob runs the last line of a job of the example; those before it install sequester.
func (f *gitForge) gitlabJob(name, dir, commit string, variables ...map[string]string) (log string, passed bool) {
	f.Helper()
	var jobs map[string]struct{ Script []string }
	f.decode("gitlab/gitlab-ci.yml", &jobs)
	env := map[string]string{
		"SEQUESTER_SOURCE": filepath.Dir(f.contrib), "TMPDIR": f.TempDir(),
		"CI_PIPELINE_SOURCE": "merge_request_event", "CI_PIPELINE_URL": f.url + "/acme/app/-/pipelines/7", "CI_API_V4_URL": f.url + "/api",
		"CI_PROJECT_URL": f.url + "/acme/app", "CI_PROJECT_ID": "9", "CI_DEFAULT_BRANCH": "main", "CI_JOB_TOKEN": forgeReadToken,
		"CI_COMMIT_SHA": f.id(commit), "CI_MERGE_REQUEST_IID": "5", "CI_MERGE_REQUEST_PROJECT_ID": "9",
		"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main", "CI_MERGE_REQUEST_EVENT_TYPE": "detached",
	}
	for _, more := range variables {
		maps.Copy(env, more)
	}
	script := jobs[name].Script
	return f.shell(dir, script[len(script)-1], env)
}

// gitlabNote runs the job that posts, on the other job's artifact.
func (f *gitForge) gitlabNote(report, commit string) string {
	f.Helper()
	dir := f.TempDir()
	f.carry(report, dir+"/sequester-report")
	log, _ := f.gitlabJob("sequester-post", dir, commit, map[string]string{"SEQUESTER_NOTE_TOKEN": forgeWriteToken})
	posts := f.takePosts()
	if len(posts) != 1 || posts[0].Path != "projects/9/merge_requests/5/notes" {
		f.Fatalf("posted %+v\n%s", posts, log)
	}
	f.wantInert(posts[0].Body)
	return posts[0].Body
}

func TestGitLabGate(t *testing.T) {
	f := newGatedForge(t)
	review := func(want bool, commit string, variables map[string]string, parts ...string) (report string) {
		t.Helper()
		dir := f.TempDir()
		log, passed := f.gitlabJob("sequester-review", dir, commit, f.settings, variables)
		if passed != want {
			t.Fatalf("%s with %v: passed is %v\n%s", commit, variables, passed, log)
		}
		f.wantIn(log, parts...)
		return dir + "/sequester-report"
	}
	f.wantIn(f.gitlabNote(review(true, "work", nil), "work"), "### Sequester: authorized")
	review(false, "work", map[string]string{"CI_PROJECT_ID": "10"}, "runs in a fork")
	review(false, "work", map[string]string{"CI_PIPELINE_SOURCE": "push"}, "not a merge request's")
	review(false, "work", map[string]string{"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "work"}, "not reviewed here")
	review(false, "work", map[string]string{"SEQUESTER_DAEMON": ""}, "the daemon is empty")
	review(false, "work", map[string]string{"CI_JOB_TOKEN": "expired"}, "cannot fetch")

	f.model(rejectsChangeTo("bad.py"))
	f.branch("bad", "main", "bad.py")
	f.wantIn(f.gitlabNote(review(false, "bad", nil), "bad"), "### Sequester: not authorized", "reject")
	f.model(approves)

	// In a train of two, each car is judged on the one before, so a rejection follows it.
	first := f.enqueue((*gitForge).mergeCommit, 1, "work", "main")
	train := map[string]string{"CI_MERGE_REQUEST_EVENT_TYPE": "merge_train", "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": f.id(first)}
	review(true, first, map[string]string{"CI_MERGE_REQUEST_EVENT_TYPE": "merged_result"})
	review(false, f.enqueue((*gitForge).mergeCommit, 2, "bad", first), train, "reject")
	f.wantRequests(2)
	f.branch("good", "main", "good.py")
	review(true, f.enqueue((*gitForge).mergeCommit, 3, "good", first), train)
}

func TestGitLabNoteRunsNoQuickAction(t *testing.T) {
	f := newGitForge(t)
	report := f.TempDir()
	f.must(os.WriteFile(report+"/report.txt", []byte(hostileReports[0]), 0o600))
	if note := f.gitlabNote(report, "work"); !strings.Contains(note, "\n    /merge") {
		t.Errorf("the report is missing from\n%s", note)
	}
}
