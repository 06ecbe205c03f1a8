package aigent

import "sidesign/internal/service"

func tools() []service.Tool { return nil }
