# What the reports share.

def median: sort | if length == 0 then null else (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2 end;

def hundredths:
  if . == null then "-"
  else (. * 100 | round) as $all | ($all | fabs) as $size
    | "\(if $all < 0 then "-" else "" end)\($size / 100 | floor).\("0\($size % 100)"[-2:])"
  end;

def table:
  map(map(tostring)) | (transpose | map(map(length) | max)) as $widths
  | .[] | [range(length) as $i | (" " * 40)[:$widths[$i] - (.[$i] | length)] + .[$i]] | join("  ");
