//! What the last lines of a template say about its registers. LLVM cannot see through a mark, and so leaves work before it that
//! the pasted code can fold away.

/// An instruction with a register and a number for its operands.
#[derive(Clone, Copy)]
struct Fact<'a> {
    name: &'a str,
    result: &'a str,
    operand: &'a str,
    number: i64,
}

/// Those of this basic block whose registers have not changed since.
#[derive(Default)]
pub(super) struct Known<'a>(Vec<Fact<'a>>);

impl<'a> Known<'a> {
    /// Takes note of the template's next line.
    pub(super) fn note(&mut self, line: &'a str) {
        let mut words = line.split([' ', '\t', ',', ';']).filter(|word| !word.is_empty());
        match [(); 5].map(|()| words.next()) {
            [
                Some(name @ ("add.s64" | "and.b32")),
                Some(result),
                Some(operand),
                Some(last),
                None,
            ] => {
                self.forget(result);
                if let Ok(number) = last.parse()
                    && operand != result
                {
                    self.0.push(Fact { name, result, operand, number });
                }
            }
            [Some(label), ..] if label.ends_with(':') => self.0.clear(),
            // A plain instruction writes at most its first operand, and any other line at most the registers that it names.
            [Some(name), Some(result), ..]
                if !name.starts_with('@')
                    && !line.contains(['{', '|'])
                    && line.matches(';').count() == 1 =>
            {
                self.forget(result)
            }
            _ => self.0.retain(|fact| !line.contains(fact.result) && !line.contains(fact.operand)),
        }
    }

    /// Drops what depends on a register that changes.
    pub(super) fn forget(&mut self, register: &str) {
        self.0.retain(|fact| fact.result != register && fact.operand != register);
    }

    fn fact(&self, name: &str, result: &str) -> Option<&Fact<'a>> {
        self.0.iter().find(|fact| fact.name == name && fact.result == result)
    }

    /// A register and a small number whose sum is in this one.
    pub(super) fn sum(&self, register: &'a str) -> (&'a str, usize) {
        let fact =
            self.fact("add.s64", register).filter(|fact| (0..1 << 16).contains(&fact.number));
        fact.map_or((register, 0), |fact| (fact.operand, fact.number as usize))
    }

    /// The register that this one has the low bytes of, and their number.
    pub(super) fn unmasked(&self, register: &str) -> Option<(&'a str, usize)> {
        let fact = self.fact("and.b32", register)?;
        [0xff, 0xffff].iter().position(|&mask| mask == fact.number).map(|at| (fact.operand, at + 1))
    }
}

#[test]
fn a_fact_lasts_until_its_registers_change_or_its_block_ends() {
    for (line, lasts) in [
        ("\tld.shared.b32 %r4, [%rd1];", true),
        ("\t@%p1 bra $L__BB0_2;", true),
        ("\tmov.b64 %rd1, %rd9;", false),
        ("\tadd.s64 \t%rd1, %rd1, 8;", false),
        ("\t@%p1 mov.b64 %rd2, 0;", false),
        ("\tld.global.v2.b64 {%rd7, %rd1}, [%rd3];", false),
        ("$L__BB0_2:", false),
    ] {
        let mut known = Known::default();
        ["\tadd.s64 \t%rd2, %rd1, 32;", line].into_iter().for_each(|line| known.note(line));
        assert_eq!(known.sum("%rd2"), if lasts { ("%rd1", 32) } else { ("%rd2", 0) }, "{line}");
    }
}
