module bill

go 1.22
