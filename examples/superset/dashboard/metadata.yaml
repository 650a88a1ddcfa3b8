version: 1.0.0
type: Dashboard
timestamp: '2027-01-02T19:02:44.300349+00:00'
