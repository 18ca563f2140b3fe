//! Numbers as Java writes and reads them.

/// As `Double.toString` gives it: always with a fraction, and with an exponent outside 0.001 to 10,000,000.
pub(super) fn java_double(number: f64) -> String {
    let with_fraction = |digits: &str| if digits.contains('.') { digits.to_owned() } else { format!("{digits}.0") };
    if number == 0.0 || (1e-3..1e7).contains(&number.abs()) {
        return with_fraction(&number.to_string());
    }
    let scientific = format!("{number:e}");
    match scientific.split_once('e') {
        Some((digits, exponent)) => format!("{}E{exponent}", with_fraction(digits)),
        None => scientific,
    }
}

/// A size as `-Xmx` takes it: bytes, or a number with `K`, `M`, `G` or `T`.
pub fn memory_bytes(value: &str) -> Result<u64, String> {
    let size = value.trim();
    let (digits, unit) = size.split_at(size.find(|c: char| !c.is_ascii_digit()).unwrap_or(size.len()));
    let power = ["", "k", "m", "g", "t"].iter().position(|known| unit.eq_ignore_ascii_case(known));
    power
        .and_then(|power| digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power)))
        .ok_or_else(|| format!("must be a size such as `512M` or `2G`, not `{value}`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fractions_are_written_as_java_writes_them() {
        let rows = [(3.0, "3.0"), (-1.5, "-1.5"), (0.0, "0.0"), (0.001, "0.001"), (1e7, "1.0E7"), (1.25e-4, "1.25E-4")];
        for (number, text) in rows {
            assert_eq!(java_double(number), text);
        }
    }

    #[test]
    fn heap_sizes_take_the_units_of_the_jvm() {
        assert_eq!(memory_bytes("64M "), Ok(64 << 20));
        assert_eq!(memory_bytes("2g"), Ok(2 << 30));
        assert_eq!(memory_bytes("4096"), Ok(4096));
        for size in ["", "G", "1.5G", "-1M", "2GB", "99999999999T"] {
            assert!(memory_bytes(size).is_err(), "{size}");
        }
    }
}
