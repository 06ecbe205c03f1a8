package achromat

import "sidesign/internal/service"

func tools() []service.Tool { return nil }
