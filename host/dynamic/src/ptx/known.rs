//! What the last lines of a template say about its registers. LLVM cannot see through a mark, and so leaves work before it that
//! the pasted code can fold away.

use super::writer::Register;

/// An instruction with a register and a number for its operands.
#[derive(Clone, Copy)]
struct Fact<'a> {
    name: &'a str,
    result: &'a str,
    operand: &'a str,
    number: i64,
}

/// What holds in this basic block, for registers that have not changed since.
#[derive(Default)]
pub(super) struct Known<'a> {
    facts: Vec<Fact<'a>>,
    /// The registers of which the pasted code has a copy.
    copies: Vec<(&'a str, Register)>,
}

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
                    self.facts.push(Fact { name, result, operand, number });
                }
            }
            [Some(label), ..] if label.ends_with(':') => *self = Self::default(),
            // A plain instruction writes at most its first operand, and any other line at most the registers that it names.
            [Some(name), Some(result), ..]
                if !name.starts_with('@')
                    && !line.contains(['{', '|'])
                    && line.matches(';').count() == 1 =>
            {
                self.forget(result)
            }
            _ => self.forget_all(|register| line.contains(register)),
        }
    }

    /// Drops what depends on a register that changes.
    pub(super) fn forget(&mut self, register: &str) {
        self.forget_all(|other| other == register);
    }

    fn forget_all(&mut self, changes: impl Fn(&str) -> bool) {
        self.facts.retain(|fact| !changes(fact.result) && !changes(fact.operand));
        self.copies.retain(|copy| !changes(copy.0));
    }

    /// The pasted code's copy of a register, which `copy` makes if there is none.
    pub(super) fn copy_of(
        &mut self,
        register: &'a str,
        copy: impl FnOnce() -> Register,
    ) -> Register {
        self.copies.iter().find(|own| own.0 == register).map(|own| own.1).unwrap_or_else(|| {
            let copy = copy();
            self.copies.push((register, copy));
            copy
        })
    }

    fn fact(&self, name: &str, result: &str) -> Option<&Fact<'a>> {
        self.facts.iter().find(|fact| fact.name == name && fact.result == result)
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
        let (mut known, mut writer) = (Known::default(), super::writer::Writer::default());
        let copies = ["%rd1", "%rd2"].map(|register| known.copy_of(register, || writer.wide()));
        known.note(line);
        let later = ["%rd1", "%rd2"].map(|register| known.copy_of(register, || writer.wide()));
        assert_eq!(later == copies, lasts, "{line}");
        ["\tadd.s64 \t%rd2, %rd1, 32;", line].into_iter().for_each(|line| known.note(line));
        assert_eq!(known.sum("%rd2"), if lasts { ("%rd1", 32) } else { ("%rd2", 0) }, "{line}");
    }
}
