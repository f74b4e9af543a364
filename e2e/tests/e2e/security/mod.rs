//! Every way to sign in, against a broker that grants only the ACLs of the manual.

mod extended;
