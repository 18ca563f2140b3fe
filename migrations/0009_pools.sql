-- Only the sizes. What is in use follows from the attempts that workers have.
CREATE TABLE pools (
    name text PRIMARY KEY,
    size integer NOT NULL
);
