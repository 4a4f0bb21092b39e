CREATE TABLE region (r_regionkey integer NOT NULL, r_name char(25), r_comment varchar(152));
CREATE TABLE nation (
    n_nationkey integer NOT NULL, n_name char(25), n_regionkey integer, n_comment varchar(152)
);
CREATE TABLE supplier (
    s_suppkey integer NOT NULL, s_name char(25), s_address varchar(40), s_nationkey integer,
    s_phone char(15), s_acctbal numeric(15, 2), s_comment varchar(101)
);
CREATE TABLE customer (
    c_custkey integer NOT NULL, c_name varchar(25), c_address varchar(40), c_nationkey integer,
    c_phone char(15), c_acctbal numeric(15, 2), c_mktsegment char(10), c_comment varchar(117)
);
CREATE TABLE part (
    p_partkey integer NOT NULL, p_name varchar(55), p_mfgr char(25), p_brand char(10),
    p_type varchar(25), p_size integer, p_container char(10), p_retailprice numeric(15, 2),
    p_comment varchar(23)
);
CREATE TABLE partsupp (
    ps_partkey integer NOT NULL, ps_suppkey integer NOT NULL, ps_availqty integer,
    ps_supplycost numeric(15, 2), ps_comment varchar(199)
);
CREATE TABLE orders (
    o_orderkey integer NOT NULL, o_custkey integer, o_orderstatus char(1),
    o_totalprice numeric(15, 2), o_orderdate date, o_orderpriority char(15), o_clerk char(15),
    o_shippriority integer, o_comment varchar(79)
);
CREATE TABLE lineitem (
    l_orderkey integer NOT NULL, l_partkey integer, l_suppkey integer,
    l_linenumber integer NOT NULL, l_quantity numeric(15, 2), l_extendedprice numeric(15, 2),
    l_discount numeric(15, 2), l_tax numeric(15, 2), l_returnflag char(1), l_linestatus char(1),
    l_shipdate date, l_commitdate date, l_receiptdate date, l_shipinstruct char(25),
    l_shipmode char(10), l_comment varchar(44)
);
