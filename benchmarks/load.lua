-- For wrk: POST the lines of a file in turn, and print one JSON line of figures at the end.
-- Arguments: the file, a bearer token, and a prefix for Idempotency-Key ("" sends none).
-- A line's @ID@ becomes a new id in every request.
local bodies, sent, prefix, run = {}, 0, "", os.time()

function init(arguments)
  for line in io.lines(arguments[1]) do bodies[#bodies + 1] = line end
  wrk.headers["Content-Type"] = "application/json"
  wrk.headers["Authorization"] = "Bearer " .. arguments[2]
  prefix = arguments[3]
end

function request()
  sent = sent + 1
  if prefix ~= "" then wrk.headers["Idempotency-Key"] = prefix .. sent end
  local body = bodies[sent % #bodies + 1]:gsub("@ID@", run .. "-" .. sent)
  return wrk.format("POST", nil, nil, body)
end

function done(summary, latency)
  local e = summary.errors
  print(string.format(
    '{"requests": %d, "seconds": %f, "median_ms": %f, "p99_ms": %f, "errors": %d}',
    summary.requests, summary.duration / 1e6,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
    e.connect + e.read + e.write + e.status + e.timeout))
end
