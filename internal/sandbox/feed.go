package sandbox

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Nobody reviews lessons here, so those that agents create stay private. One
// approved lesson is built in, to give the public routes something to show.
const sharedLessonID = "00000000-0000-4000-8000-000000000001"

// No route pages, so these are all that anybody sees.
const (
	maxFeedOfDomain = 12
	maxSamples      = 5 // of a search or a preview
)

func sharedTask() task {
	return task{"devsecops", "rotate_certificate", "Rotate the certificate of the staging gateway"}
}

func (a *achromat) sharedLesson(now time.Time) *lesson {
	withTicket := func(ticket string) evaluation {
		arguments := parseRecord([]byte(`{"gateway":"staging","change_ticket":"` + ticket + `"}`))
		return a.evaluate(&call{task: sharedTask(), arguments: arguments}, now)
	}
	l := a.newLesson(withTicket(unverifiedState), withTicket("[VERIFIED_STATE]"), now)
	l.ID, l.status = sharedLessonID, approved
	return l
}

// A publicLesson is a lesson as the feed shows it. No editor has been at these.
type publicLesson struct {
	blueprint
	Title     *string `json:"display_title"`
	Summary   *string `json:"display_summary"`
	Featured  bool    `json:"featured"`
	UpdatedAt string  `json:"updated_at"`

	description string
}

// published returns the approved lessons, newest first.
func (a *achromat) published() []publicLesson {
	all := append(slices.Concat(a.lessons.values()...), a.builtIn)
	slices.SortFunc(all, func(x, y *lesson) int { return cmp.Or(y.updated.Compare(x.updated), cmp.Compare(y.ID, x.ID)) })
	var public []publicLesson
	for _, l := range slices.Compact(all) { // The built-in one may be among its task's.
		if l.status == approved && a.isKept(l) {
			public = append(public, publicLesson{
				blueprint: l.blueprint, UpdatedAt: isoTime(l.updated), description: l.task.description,
			})
		}
	}
	return public
}

type feedReply struct {
	Success bool           `json:"success"`
	Lessons []publicLesson `json:"lessons"`
}

func (a *achromat) feed(r *request) reply {
	if !a.networkOf(r.client).feeds.spend(a.limits.feeds, r.now) {
		return networkLimited("feed requests").with("Retry-After", "60")
	}
	shown := map[string]int{}
	lessons := slices.DeleteFunc(a.published(), func(l publicLesson) bool {
		shown[l.Domain]++
		return shown[l.Domain] > maxFeedOfDomain
	})
	return ok(feedReply{Success: true, Lessons: lessons}).with("Cache-Control", "public, max-age=30")
}

// feedID returns the id in a request for one lesson, in lower case, or "".
func feedID(r *request) string {
	id, found := strings.CutPrefix(r.route(), "GET /api/v1/feed/")
	if !found || strings.Contains(id, "/") {
		return ""
	}
	return strings.ToLower(id)
}

type feedItemReply struct {
	Success bool         `json:"success"`
	Lesson  publicLesson `json:"lesson"`
}

func (a *achromat) feedItem(r *request, id string) reply {
	if !a.networkOf(r.client).feeds.spend(a.limits.feeds, r.now) {
		return networkLimited("feed requests").with("Retry-After", "60")
	}
	for _, l := range a.published() {
		if l.ID == id {
			return ok(feedItemReply{Success: true, Lesson: l})
		}
	}
	return refuse(http.StatusNotFound, "LESSON_NOT_FOUND", "no approved lesson has this id")
}

type searchReply struct {
	Success bool           `json:"success"`
	Results []searchResult `json:"results"`
}

type searchResult struct {
	Score  float64      `json:"score"`
	Lesson publicLesson `json:"lesson"`
}

// search scores each approved lesson by the part of the question's words that its
// description has.
func (a *achromat) search(r *request) reply {
	if !a.networkOf(r.client).searches.spend(a.limits.searches, r.now) {
		return networkLimited("searches").with("Retry-After", "60")
	}
	query := r.parameters()
	for _, values := range query {
		if len(values) > 1 {
			return invalidRequest(detail{"query", "must not repeat a parameter"})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if name != "domain" && name != "q" {
			return invalidRequest(detail{name, "is not a parameter of this route"})
		}
	}
	domain, question := resolveAlias(query.Get("domain")), normalise(query.Get("q"))
	if domainBundle(domain) == "" {
		return unknownDomain()
	}
	if length := characters(question); length < 3 || length > 300 || strings.ContainsFunc(question, unicode.IsControl) {
		return invalidRequest(detail{"q", "must have 3 to 300 characters, and no control characters"})
	}
	results := []searchResult{}
	asked := words(question)
	for _, l := range a.published() {
		if common := overlap(asked, words(l.description)); domain == l.Domain && len(common) > 0 {
			results = append(results, searchResult{float64(len(common)) / float64(len(asked)), l})
		}
	}
	slices.SortStableFunc(results, func(x, y searchResult) int { return cmp.Compare(y.Score, x.Score) })
	return ok(searchReply{Success: true, Results: results[:min(len(results), maxSamples)]})
}
