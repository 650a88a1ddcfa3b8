# shellcheck shell=bash disable=SC2034,SC2154
# Accuracy of the worker's rankings on steady traffic. The metrics are of the worst window.

for k in 100 1000; do
	for skew in ${SKEWS:-0.8 1.1 1.3}; do
		create_sink && create_stream "k => $k, windows => '{10s,5m,1h,all}'"
		run_load "top $k, Zipf $skew" rate=400e3 events=6e6 skew="$skew" stream=s
		create_sink && create_stream "k => $k"
		run_load "top $k, Zipf $skew, a day replayed" span=86400 events=6e6 skew="$skew" stream=s
	done
done
print_results 'Accuracy over 10M possible keys' recall worst_error_pct exact_pct
