use super::*;

#[track_caller]
fn assert_pairs(same: bool, pairs: &[(&str, &str)]) {
    let replies: Vec<_> =
        pairs.iter().map(|(_, answer)| format!("So $\\boxed{{{answer}}}$.")).collect();
    let rows: Vec<_> =
        pairs.iter().zip(&replies).map(|(pair, reply)| (pair.0, reply.as_str(), same)).collect();
    assert_verdicts(&of_type("math"), &rows);
}

#[test]
fn equivalent_answers_pass() {
    assert_pairs(
        true,
        &[
            (r"\frac12", "0.5"),
            (r"1\frac{4}{5}", "9/5"),
            ("1.8", "1 4/5"),
            (r"0.1\overline{6}", "1/6"),
            (r"\frac{1}{3}", "0.333333"),
            (r"10,\!080", "10080"),
            ("58,500", r"58\,500"),
            (r"\$18.90", "18.9"),
            (r"\frac{\sqrt3}{3}", "1/sqrt(3)"),
            (r"\sqrt[3]{-8}", "-2"),
            (r"2\sqrt{5}", "√20"),
            (r"\frac{\pi}{2}", "pi/2"),
            ("2^{100}", "1267650600228229401496703205376"),
            ("2^{2005}", r"2 \cdot 4^{1002}"),
            (r"\binom{5}{2}", "5!/12"),
            ("1e-5", r"10^{-5}"),
            ("-2+2i", "(1+i)^3"),
            ("-1", r"e^{i\pi}"),
            (r"\log_2 8", "3"),
            (r"\sin 30^\circ", "1/2"),
            ("(a+5)(b+2)", "ab+2a+5b+10"),
            (r"\cot x", r"\frac{\cos x}{\sin x}"),
            ("1", r"\sin^2\theta+\cos^2 θ"),
            ("90", r"\angle ABC = 90"),
            ("10", "10meters"),
            (r"\sin x", "sinx"),
            ("x^2-1", "x² − 1"),
            ("|x|", r"\sqrt{x^2}"),
            (r"\left( 3, \frac{\pi}{2} \right)", r"(3,\pi/2)"),
            ("(15,-29)", "15, -29"),
            ("1,-2", r"x=-2 \text{ or } x=1"),
            (r"\{1\pm\sqrt5,-2\}", r"-2, 1-\sqrt5, 1+\sqrt5"),
            (r"x \in [-2,7]", r"-2 \le x \le 7"),
            (r"(-\infty,2)\cup(3,\infty)", r"x>3 \text{ or } x<2"),
            (
                r"\begin{pmatrix}1&0\\0&1\end{pmatrix}",
                r"\begin{bmatrix} 1 & 0 \\ 0 & 1 \\ \end{bmatrix}",
            ),
            ("y = 2x + 3", "4x - 2y + 6 = 0"),
            ("y = 2x + 3", "2x+3"),
            ("x=5", "5"),
            ("5", "x = 5"),
            (r"90^\circ", "90"),
            (r"15\mbox{ cm}^2", "15 square centimetres"),
            ("52_8", "52_{8}"),
            (r"25\%", "0.25"),
            (r"\text{(B)}", "B"),
            (r"\text{east}", "East"),
            (r"\sqrt2", r"\sqrt2 \approx 1.41"),
        ],
    );
}

#[test]
fn different_answers_fail() {
    assert_pairs(
        false,
        &[
            (r"\frac13", "0.33"),
            (r"\pi", "3.14"),
            ("0.123456", "0.123457"),
            ("2^{100}", "2^{100}+1"),
            ("0", "2^{-5000}"),
            ("2^{2005}", "2^{2006}"),
            ("0", r"\frac{\pi}{10^{30}}"),
            ("1", "1/0"),
            ("-3", "3"),
            ("i", "-i"),
            ("x", "y"),
            ("|x|", "x"),
            ("(1,2)", "(2,1)"),
            ("(1,2)", "2,1"),
            ("(3,4]", "(3,4)"),
            ("1250", "(1,250)"),
            ("1,2", "1"),
            ("1", r"\pm1"),
            ("1", r"1 \text{ or } 2"),
            ("x=3", "y=3"),
            ("2", r"\angle A = 1 \text{ or } \angle A = 2"),
            ("x+y=0", "0"),
            (r"(2,\infty)", r"(2,-\infty)"),
            (r"\text{east}", "seat"),
            ("60", "2 hours 30 minutes"),
            (r"\begin{pmatrix}1&2\\3&4\end{pmatrix}", r"\begin{pmatrix}1&3\\2&4\end{pmatrix}"),
            (r"\begin{pmatrix} 1/5 \\ -2 \end{pmatrix}", "(0.2, -2)"),
            ("1", "9^{9^{9^9}}"),
        ],
    );
}

#[test]
fn answers_outside_a_box() {
    assert_verdicts(
        &of_type("math"),
        &[
            (r"\frac12", r"The answer is $\frac{1}{2}$ of the 8 cakes.", true),
            (r"2\sqrt3", "ANSWER: 2*sqrt(3)", true),
            ("x+1", r"From 3 cases we get \(1 + x\), as wanted.", true),
            ("7", "With $x$ known, there are 7 ways.", true),
            ("1,-2", r"The roots are $\boxed{-2}$ and $\boxed{1}$.", true),
            ("2", "\\boxed{1}\nNo: \\boxed{2}", true),
            ("5", r"\boxed{5}. The answer is unique.", true),
            (r"\text{even}", "The answer is even.", true),
            ("5", r"<think>\boxed{5}", false),
            ("5", "", false),
        ],
    );
}
