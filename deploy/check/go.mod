module sidesign/deploy/check

go 1.26.0
