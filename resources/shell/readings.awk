# Prints one reading of this machine for each line of input, and passes on the server's part.
# It stays alive between readings, so that taking one starts no process.
BEGIN { if (mark != "") { report(" mark=" mark); exit } }
/^db=/ { report(" " $0) }
/^tick/ { report("") }

function report(more,    line, f, text, read, written, disks) {
    if ((getline line < "/proc/uptime") > 0) {
        split(line, f)
        text = sprintf("at=%.2f", f[1] + shift)
    } else {
        # Without /proc, this is the only clock that every awk has.
        srand()
        text = sprintf("at=%.0f", srand())
    }
    close("/proc/uptime")
    while ((getline line < "/proc/stat") > 0) {
        if (substr(line, 1, 4) == "cpu ") {
            split(line, f)
            text = text " cpu=" f[2] "," f[3] "," f[4] "," f[5] "," f[6] "," f[7] "," f[8] "," f[9]
        } else if (substr(line, 1, 5) == "ctxt ") {
            text = text " switches=" substr(line, 6)
        }
    }
    close("/proc/stat")
    while ((getline line < "/proc/diskstats") > 0) {
        split(line, f)
        # Partitions, LVM and RAID would count the same sectors again.
        if (f[3] ~ /^((s|h|v|xv|das)d[a-z]+|nvme[0-9]+n[0-9]+|(mmcblk|rbd|nbd|pmem)[0-9]+)$/) {
            read += f[6]; written += f[10]; disks++
        }
    }
    close("/proc/diskstats")
    if (disks) text = text sprintf(" sectors=%.0f,%.0f", read, written)
    print text more
    fflush()
}
