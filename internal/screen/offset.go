package screen

// Offset returns where the value's token starts in the document.
func (v Value) Offset() int { return v.start }
