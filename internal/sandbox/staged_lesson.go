package sandbox

import "fmt"

const (
	maxParaphrases = 100
	usualDirective = "Use the compliant arguments as your template."
)

// addLesson keeps an approved lesson, in place of any that its task has.
func (a *achromat) addLesson(r *request) reply {
	f, c := readControl(r), &call{}
	c.domain, c.tool = f.scope()
	c.description = normalise(f.text("task_description", checkDescription))
	c.arguments, _ = f.field("compliant_arguments").(*record)
	f.report("compliant_arguments", checkArguments(c.arguments))
	directive := usualDirective
	if f.optional("steering_directive") {
		directive = f.text("steering_directive", checkDirective)
	}
	paraphrases := f.paraphrases()
	if refusal, bad := f.refusal(); bad {
		return refusal
	}

	l := a.newLesson(a.notarise(c, testViolation(directive), r.now), a.notarise(c, nil, r.now), r.now)
	l.status = approved
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lessons.put(c.task, []*lesson{l})
	for _, description := range paraphrases {
		a.paraphrases.put(task{c.domain, c.tool, description}, l)
	}
	return ok(controlReply{Success: true, LessonID: l.ID})
}

func (f *controlForm) paraphrases() []string {
	const name = "paraphrases"
	items, isList := f.field(name).([]any)
	if f.optional(name) && (!isList || len(items) > maxParaphrases) {
		f.report(name, problems{fmt.Sprintf("must be a list of at most %d descriptions", maxParaphrases)})
		return nil
	}
	var descriptions []string
	for i, item := range items {
		text, _ := item.(string)
		for _, problem := range checkDescription(text) {
			f.report(name, problems{fmt.Sprintf("item %d %s", i, problem)})
		}
		descriptions = append(descriptions, normalise(text))
	}
	return descriptions
}
