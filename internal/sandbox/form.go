package sandbox

// A form reads the body of an Achromat request and gathers all its faults.
type form struct {
	fields object
	faults []detail
}

// parseForm starts on a body that may have only the named fields.
func parseForm(body []byte, names ...string) *form {
	f := &form{fields: parseObject(body)}
	if f.fields == nil {
		f.faults = []detail{{"", "the body must be a JSON object in UTF-8"}}
	}
	for _, name := range f.fields.except(names...) {
		f.fault(name, "is not a field of this request")
	}
	return f
}

func (f *form) fault(name, message string) {
	if f.fields != nil { // a body that is no object has that one fault
		f.faults = append(f.faults, detail{name, message})
	}
}

// text returns a required string, which valid judges and want describes.
func (f *form) text(name, want string, valid func(string) bool) string {
	s, isString := f.fields.text(name)
	if !isString || !valid(s) {
		f.fault(name, "must be "+want)
	}
	return s
}

func isBase64(size int) func(string) bool {
	return func(s string) bool { return decodeBase64(s, size) != nil }
}
